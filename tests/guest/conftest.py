"""A Debian guest with systemd and cgroup v2, and gpulot's package in it. It needs root."""
import pathlib
import shutil
import tempfile

import pytest

from guests import Guest


@pytest.fixture(scope="session")
def guest():
    folder = pathlib.Path(tempfile.mkdtemp(prefix="gpulot-guest-"))
    guest = Guest(folder)
    try:
        guest.set_up()
        yield guest
    finally:
        guest.rig("down")
        shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def empty_queue(guest):
    yield
    guest.configure("")
    for user in guest.one, guest.two:
        user.sh("gpulot cancel --all; gpulot wait --all", status=None)
