"""What the speed benchmarks share: inputs, clocks, and calls to R."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# What `timed` reads. On a busy machine `time.process_time` is steadier, with one thread.
now = time.perf_counter


class Unavailable(Exception):
    """A peer is not installed."""


@dataclass
class Case:
    """One comparison. `ours` and `peer` each run the work and return its time in seconds.

    `target` is the least wanted ratio of the peer's time to ours.
    """

    name: str
    ours: Callable[[], float]
    peer_name: str
    peer: Callable[[], float]
    target: float | None = 2.0


def regression(n, p, seed=0):
    """Correlated, uncentred predictors and a response that depends on two dense directions."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n, p))
    a, b = (Z @ np.linalg.qr(rng.standard_normal((p, 2)))[0]).T
    y = a / (0.5 + (b + 1) ** 2) + 0.2 * rng.standard_normal(n)
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    X = Z @ np.linalg.cholesky(0.5**lags).T
    X += rng.uniform(-10, 10, p)
    return X, y


def timed(function, *args, **kwargs):
    """A clock for a Python call: the best of as many runs as fit in about a second."""

    def clock():
        times = []
        while sum(times) < 1 or (len(times) < 3 and sum(times) < 6):
            start = now()
            function(*args, **kwargs)
            times.append(now() - start)
        return min(times)

    return clock


def timed_in_r(package, call, X, y):
    """A clock for the CPU time of an R expression in `X` and `y`, once R has the data."""

    def clock():
        if not shutil.which("Rscript"):
            raise Unavailable("R is not installed")
        with tempfile.TemporaryDirectory() as folder:
            np.column_stack([y, X]).astype(float).T.tofile(Path(folder) / "data")
            script = f"""
                if (!suppressMessages(require({package}))) quit(status = 3)
                data <- matrix(readBin("data", "double", {len(X) * (X.shape[1] + 1)}), {len(X)})
                y <- data[, 1]; X <- data[, -1]
                run <- function(k) sum(system.time(for (i in 1:k) {{{call}}})[1:2]) / k
                times <- run(1); k <- ceiling(0.05 / max(times, 0.001))  # R counts milliseconds
                if (k > 1) times <- run(k)
                while (k * sum(times) < 1) times <- c(times, run(k))
                cat("\\n", min(times))
            """
            (Path(folder) / "time.R").write_text(script)
            done = subprocess.run(["Rscript", "time.R"], cwd=folder, capture_output=True, text=True)
        if done.returncode == 3:
            raise Unavailable(f"R's {package} is not installed")
        if done.returncode:
            raise Unavailable(f"R's {package} failed: {done.stderr.strip().splitlines()[-2:]}")
        return float(done.stdout.split()[-1])

    return clock
