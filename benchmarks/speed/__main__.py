"""Time the product beside its peers: `python -m benchmarks.speed [TOPIC ...] [-k TEXT]`."""

import argparse
import pkgutil
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Unavailable


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def row(case):
    ours = case.ours()
    try:
        peer = case.peer()
    except Unavailable as reason:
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
    parser.add_argument("-k", default="", help="only the cases whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for topic in options.topics or topics:
        print(f"\n## {topic}\n\n| Case | Ours | Beside | Its time | Its time / ours | Target |")
        print("|---|--:|---|--:|--:|---|")
        for case in import_module(f"benchmarks.speed.{topic}").cases():
            if options.k in case.name:
                print(f"| {' | '.join(row(case))} |", flush=True)


if __name__ == "__main__":
    main()
