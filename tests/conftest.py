import gc
from pathlib import Path
from typing import NamedTuple

import pytest

from suffice.app.cli import main

TESTS = Path(__file__).parent


def pytest_collection_finish():
    # Every full collection would otherwise walk through all the imported libraries again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout, which may not be redistributed."""
    folder = TESTS.parents[1] / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of real data, ../shared, is absent")
    return folder


@pytest.fixture(scope="session")
def reference():
    """Simulated inputs with values from independent solvers."""
    return TESTS / "reference"


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in a scratch folder. It must succeed unless `fails` is set."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more, fails=False):
        done = Done(main([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert bool(done.status) == fails, done.err
        assert not fails or done.err.count("\n") == 1
        return done

    return command
