"""Fixtures that every suite shares."""
import os
import pathlib
import signal

import pytest

from harness import Lab
from web_api import Web


def pytest_configure():
    """Under nohup, or in a shell's background, programs would inherit signals that are ignored."""
    for signum in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        if signal.getsignal(signum) == signal.SIG_IGN:
            signal.signal(signum, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


@pytest.fixture
def lab():
    """A scratch folder and the hosts in it. Whatever the test started is ended afterwards."""
    lab = Lab()
    try:
        yield lab
    finally:
        lab.close()


@pytest.fixture
def serve(lab):
    """Starts a `gpulot web`. Each must stop cleanly afterwards."""
    started = []

    def start(*args, **options):
        started.append(Web(*args, **options))
        return started[-1]
    yield start
    for web in started:
        web.stop()


@pytest.fixture
def test_data():
    """The folder of captures and traces, which are other projects' and are kept elsewhere."""
    folder = os.environ.get("GPULOT_TEST_DATA")
    if not folder:
        pytest.skip("GPULOT_TEST_DATA is not set")
    return pathlib.Path(folder)
