"""R's MAVE on many samples in one R process, with its answers cached outside the repository."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CACHE = Path(tempfile.gettempdir()) / "suffice-mave-cache"
FORMS = ("meanMAVE", "CSMAVE")

SCRIPT = """
suppressMessages(library(MAVE))
for (path in readLines(commandArgs(TRUE)[1])) {
  data <- as.matrix(read.table(path))
  d <- as.integer(sub(".*-([0-9]+)[.]in$", "\\\\1", path))
  bases <- lapply(c("meanMAVE", "CSMAVE"), function(form) tryCatch(
    as.matrix(mave.compute(data[, -1], data[, 1], form, d, screen = ncol(data) - 1)$dir[[d]]),
    error = function(e) matrix(NA_real_, ncol(data) - 1, d)))
  write.table(do.call(cbind, bases), sub("in$", "out", path),
              row.names = FALSE, col.names = FALSE, na = "nan")
}
"""


def r_mave(samples):
    """For each (X, y, d), the bases of the mean and the central form; NaN where R failed."""
    CACHE.mkdir(exist_ok=True)
    paths, missing = [], []
    for X, y, d in samples:
        table = np.column_stack([y, X])
        path = CACHE / f"{hashlib.sha256(table.round(9).tobytes()).hexdigest()[:20]}-{d}.in"
        paths.append(path.with_suffix(".out"))
        if not paths[-1].exists():
            np.savetxt(path, table)
            missing.append(path)
    if missing:
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
            print(*missing, sep="\n", file=listing, flush=True)
            subprocess.run(["Rscript", "-", listing.name], input=SCRIPT, text=True, check=True)
        for path in missing:
            path.unlink()
    return [np.hsplit(np.loadtxt(path, ndmin=2), len(FORMS)) for path in paths]
