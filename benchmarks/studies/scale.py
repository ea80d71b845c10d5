"""Fits of more rows than memory holds, on a local cluster whose processes are capped at 2 GB."""

import argparse
import os
import resource
import tempfile
import time
from unittest.mock import Mock

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

from suffice import PrincipalSVM, SlicedInverseRegression, subspace_distance
from suffice.data.rows import PartitionedRows
from suffice.datasets import make_model
from suffice.numerics.losses import LOSSES
from suffice.registry import REDUCTIONS

COLUMNS = 20
BLOCK_ROWS = 500_000


def block(seed, log):
    with open(log, "a") as file:
        file.write("x")
    sample = make_model("II", BLOCK_ROWS, COLUMNS, random_state=seed)
    return sample.X, sample.y


def generated(n, log):
    """X and y, made afresh on every pass. Each block that is made adds a byte to the log."""
    blocks = [dask.delayed(block, nout=2)(seed, log) for seed in range(n // BLOCK_ROWS)]
    X = da.concatenate([da.from_delayed(X, (BLOCK_ROWS, COLUMNS), float) for X, _ in blocks])
    return X, da.concatenate([da.from_delayed(y, (BLOCK_ROWS,), float) for _, y in blocks])


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def seconds(estimator, X, y):
    start = time.perf_counter()
    estimator.fit(X, y)
    return time.perf_counter() - start


def beyond_memory(client, n, log):
    for estimator in (SlicedInverseRegression(), PrincipalSVM()):
        for rows in (n // 10, n):
            open(log, "w").close()
            elapsed = seconds(estimator, *generated(rows, log))
            print(
                f"{estimator} on {rows:,} x {COLUMNS}: {elapsed:.1f} s, "
                f"{os.path.getsize(log) * BLOCK_ROWS / rows:.1f} passes, "
                f"distance {subspace_distance(estimator.components_, np.eye(2, COLUMNS)):.4f}, "
                f"peak {peak_gigabytes():.2f} GB in the client and "
                f"{max(client.run(peak_gigabytes).values()):.2f} GB in a worker",
                flush=True,
            )


def beside_memory(n, log):
    X, y = dask.persist(*generated(n, log))
    whole = [np.concatenate(dask.compute(*part.to_delayed().ravel())) for part in (X, y)]
    for estimator in (SlicedInverseRegression(2), PrincipalSVM(2)):
        spread = min(seconds(estimator, X, y) for _ in range(3))
        local = min(seconds(estimator, *whole) for _ in range(3))
        with threadpool_limits(1):
            single = min(seconds(estimator, *whole) for _ in range(3))
        print(
            f"{estimator} on {n:,} x {COLUMNS}: {spread:.2f} s on two workers; in memory "
            f"{local:.2f} s, or {single:.2f} s on one thread"
        )


def passes():
    """How often each method reads X, at 40,000 x 10, with the dimension given and chosen."""
    X, y = make_model("II", 40_000, 10, random_state=0)
    estimators = [entry.load()() for entry in REDUCTIONS if entry.load().traits.out_of_core]
    estimators += [PrincipalSVM(q=1), *(PrincipalSVM(loss=loss) for loss in LOSSES[1:])]
    for estimator in estimators:
        counts = []
        if "max_rows" in estimator.get_params():  # or it would hold them all
            estimator.set_params(max_rows=10_000)
        for n_components in (2, "auto"):
            load = Mock(return_value=X)
            estimator.set_params(n_components=n_components)
            estimator.fit(PartitionedRows([load], [len(X)], X.shape[1]), y)
            counts.append(load.call_count)
        print(estimator, *counts, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--passes", action="store_true", help="only count each method's passes")
    arguments = parser.parse_args()
    if arguments.passes:
        passes()
        return
    rows = arguments.rows
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB"}
    with (
        tempfile.NamedTemporaryFile() as log,
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        beyond_memory(client, rows, log.name)
        beside_memory(rows // 5, log.name)


if __name__ == "__main__":
    main()
