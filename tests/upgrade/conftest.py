"""What the release promised. These suites need root and PostgreSQL's server, as tests/cluster does.
"""
import pytest

import release
from harness import Lab


@pytest.fixture(scope="session", autouse=True)
def released_build():
    if not release.in_history():
        pytest.skip(f"git's history here lacks {release.COMMIT}, the release {release.VERSION}")
    release.build()


@pytest.fixture
def released_lab():
    """A second lab, in which the release shows what is expected of today's build."""
    lab = Lab()
    try:
        yield lab
    finally:
        lab.close()
