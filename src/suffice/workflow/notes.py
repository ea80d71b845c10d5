"""Notes on a table, with its rows named as the user knows them."""

import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd

from suffice.core.notes import Note
from suffice.workflow.data import Data


def with_file_rows(note: Note, data: Data) -> Note:
    """A fit counts its rows from 0; the user knows the file's numbers."""
    finding = replace(note, remedy="").text(lambda row: data.locate(np.array([row]))[0])
    if note.rows:  # name a file once
        file = f" of {data.account.source}"
        finding = finding.replace(f"{file}, row ", ", row ")
    return Note(note.kind, finding, note.remedy)


def doubts_about_data(data: Data, has_classes: bool) -> list[Note]:
    """What was read as written, but may not be what was meant."""
    account, y, doubts = data.account, data.y, []
    gapped = [name for name in account.gaps if name in account.predictors]
    # No option brings back a row that has no response.
    avoidable = account.n_dropped - account.gaps.get(account.response, 0)
    if gapped and not account.imputes and avoidable > account.n_rows / 4:
        finding = (
            f"{account.n_dropped:,} rows were dropped, and {gapped[0]} is the predictor with most "
            "gaps."
        )
        remedy = "To keep more, leave a column out with --exclude, or fill them with --impute."
        doubts.append(Note("dropped-rows", finding, remedy))
    if data.imputes_unasked:
        finding = (
            "Most rows lack a predictor, so gaps were filled in with the median or the commonest "
            f"category. The emptiest column is {gapped[0]}."
        )
        remedy = "Leave columns out with --exclude, or drop the rows with --no-impute."
        doubts.append(Note("filled-gaps", finding, remedy))
    dtypes = dict(data.levels)
    if isinstance(y.dtype, pd.CategoricalDtype):
        dtypes[account.response] = y.dtype
    for name, dtype in dtypes.items():
        first: dict[str, str] = {}
        for label in dtype.categories:
            key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            if first.setdefault(key, label) != label:
                finding = (
                    f"In {name}, {first[key]!r} and {label!r} were taken for different categories."
                )
                doubts.append(Note("spellings", finding, "If they are the same, spell them alike."))
                break
    if not has_classes and y[:1000].nunique() <= 5 and y.nunique() <= 5 and (y == y.round()).all():
        finding = f"{y.name} has only {y.nunique()} values, and was taken for a number."
        doubts.append(Note("few-values", finding, "If they are classes, say so with --categories."))
    return doubts
