"""The store's own suite, which tests/unit runs on SQLite; and databases that releases wrote."""
import json
import subprocess

import pytest

import keepsakes
from harness import BUILD


def test_the_store_suite(cluster):
    done = subprocess.run([*cluster.hub.enter, BUILD / "tests/postgres_test_store"], text=True,
                          env={"GPULOT_TEST_POSTGRES": cluster.url}, errors="replace",
                          capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert cluster.postgres.sql("SELECT count(*) FROM gpulot.jobs") == [["1"]]


@pytest.mark.parametrize("kept", sorted(keepsakes.FOLDER.glob("postgres-*.sql")),
                         ids=lambda path: path.stem)
def test_a_kept_database_opens_whole(cluster, kept):
    cluster.postgres.sql(kept.read_text())
    cluster.postgres.sql("UPDATE gpulot.hosts SET seen_at = '-infinity'")
    # An upgrade finds the database on its own server. A copy would be taken for a restore.
    cluster.postgres.sql("DELETE FROM gpulot.notes WHERE topic = 'store' AND key = 'server'")
    host = cluster.join("other", keepsakes.MACHINE, config=keepsakes.CONFIG)
    assert host.nodes()["box"]["gpus"][1]["health"] == "drained"
    host.call("drain")
    keepsakes.check(host, json.loads(kept.with_suffix(".json").read_text()),
                    lambda: (host.call("cluster", "gone", "box"), host.call("resume")))


def test_the_present_format_is_kept(cluster):
    cluster.join("a")
    (version,), = cluster.postgres.sql("SELECT migrations FROM gpulot.cluster")
    assert (keepsakes.FOLDER / f"postgres-{version}.sql").exists()
