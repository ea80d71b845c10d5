"""The whole job: from a file to findings, a report, a saved model and predictions."""
