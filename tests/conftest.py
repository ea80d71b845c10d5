from pathlib import Path

import pytest

TESTS = Path(__file__).parent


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
