"""Time the product beside its peers: `python -m benchmarks.speed [TOPIC ...] [-k PATTERN]`."""

import argparse
import pkgutil
import re
import time
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks import timing


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def row(case):
    ours = case.ours()
    try:
        peer = case.peer()
    except timing.Unavailable as reason:
        return [case.name, duration(ours), case.peer_name, str(reason), "", ""]
    target = ""
    if case.target is not None:
        target = f"{case.target:.3g}" + ("" if peer / ours >= case.target else ", missed")
    return [case.name, duration(ours), case.peer_name, duration(peer), f"{peer / ours:.3g}", target]


def main():
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    topics = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(topics)}")
    parser.add_argument("-k", default="", help="only the cases whose name or peer matches this")
    parser.add_argument("--cpu", action="store_true", help="read CPU time, not the wall clock")
    options = parser.parse_args()
    if options.cpu:
        timing.now = time.process_time
    warnings.simplefilter("ignore")
    print("| Case | Ours | Beside | Its time | Its time / ours | Target |")
    print("|---|--:|---|--:|--:|---|")
    for topic in options.topics or topics:
        for case in import_module(f"benchmarks.speed.{topic}").cases():
            if re.search(options.k, f"{case.name} | {case.peer_name}"):
                print(f"| {' | '.join(row(case))} |", flush=True)


if __name__ == "__main__":
    main()
