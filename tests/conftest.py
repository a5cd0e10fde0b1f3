"""Fixtures that every suite shares."""
import os
import pathlib

import pytest

from harness import Lab


@pytest.fixture
def lab():
    """A scratch folder and the hosts in it. Whatever the test started is ended afterwards."""
    lab = Lab()
    try:
        yield lab
    finally:
        lab.close()


@pytest.fixture
def test_data():
    """The folder of captures and traces, which are other projects' and are kept elsewhere."""
    folder = os.environ.get("GPULOT_TEST_DATA")
    if not folder:
        pytest.skip("GPULOT_TEST_DATA is not set")
    return pathlib.Path(folder)
