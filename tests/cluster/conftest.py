"""These suites need root and PostgreSQL's server. Without either they fail, and are not skipped."""
import pytest

from clusters import Cluster


@pytest.fixture
def cluster(lab):
    return Cluster(lab)
