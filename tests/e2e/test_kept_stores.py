"""SQLite stores that releases have written."""
import json
import os
import shutil
import sqlite3

import pytest

import keepsakes


@pytest.mark.parametrize("kept", sorted(keepsakes.FOLDER.glob("sqlite-*.db")), ids=lambda p: p.stem)
def test_it_opens_whole(lab, kept):
    host = lab.host(keepsakes.MACHINE, config=keepsakes.CONFIG)
    file = keepsakes.store_file(host)
    file.parent.mkdir(parents=True)
    shutil.copyfile(kept, file)
    store = sqlite3.connect(file)
    with store:
        store.execute("UPDATE submissions SET owner = ?", [os.geteuid()])
        # An upgrade finds the store in its own file. A copy would be taken for a restore.
        store.execute("DELETE FROM notes WHERE topic = 'identity' AND key = 'file'")

    store.close()
    assert host.json("gpus")["gpus"][1]["health_reason"].startswith("kept")
    keepsakes.check(host, json.loads(kept.with_suffix(".json").read_text()))


def test_the_present_format_is_kept(lab):
    host = lab.host(keepsakes.MACHINE)
    host.call("run", "true")
    host.call("daemon", "stop")
    store = sqlite3.connect(keepsakes.store_file(host))
    version, = store.execute("PRAGMA user_version").fetchone()
    store.close()
    assert (keepsakes.FOLDER / f"sqlite-{version}.db").exists()
