"""gpulot pbs check: scripts are read with no daemon and no GPU."""
import json

import pytest

KEYS = ["hosts", "gpus_total", "cpus_total", "mode", "walltime_s"]


@pytest.fixture
def host(lab):
    host = lab.host("no-gpu")
    del host.env["GPULOT_SIMULATE"]
    return host


def check(host, *scripts, status=0):
    paths = [host.lab.fresh("script") for _ in scripts]
    for path, script in zip(paths, scripts):
        path.write_bytes(script if isinstance(script, bytes) else script.encode())
    reports = host.json("pbs", "check", *paths, status=status)["scripts"]
    assert [report["path"] for report in reports] == [str(path) for path in paths]
    return reports


def test_directives_from_public_scripts(host, test_data):
    rows = [json.loads(line) for line in (test_data / "pbs-directives.jsonl").open()]
    reports = check(host, *("\n".join([*row["lines"], "echo hello", ""]) for row in rows))
    assert [{key: report[key] for key in KEYS} for report in reports] == \
        [row["expect"] for row in rows]
    # Where a row's note says that something does not carry over, a warning names it and its line.
    for remark, word in [("Current drivers need", "exclusive_process"), ("never sets", "JOB_ID"),
                         ("with no option", "'Job'"), ("; qos", "qos="), ("site key", "system="),
                         ("is a project", "-P"), ("no node spec", "storage=")]:
        noted = [report for row, report in zip(rows, reports) if remark in row["note"]]
        assert noted, remark
        for report in noted:
            assert any(word in warning and warning.startswith("line ")
                       for warning in report["warnings"]), report


def test_the_report_has_its_keys_and_starts_no_daemon(host):
    (report,) = check(host, "#PBS -l nodes=3:ppn=2:gpus=2:shared,walltime=1:00:00\ntrue\n")
    del report["path"]
    assert report == {"hosts": 3, "gpus_total": 6, "cpus_total": 6, "mode": "shared",
                      "walltime_s": 3600, "warnings": [], "errors": []}
    assert host.daemon_pid() is None


def test_files_as_windows_saves_them(host):
    text = "#!/bin/sh\n#PBS -l procs=8,gpus=1:shared\n#PBS -l walltime=10:30\necho\n"
    crlf = text.replace("\n", "\r\n")
    for report in check(host, crlf, "\ufeff" + crlf, "\ufeff" + text[10:], crlf.encode("utf-16")):
        assert [report[key] for key in KEYS] == [None, 8, 8, "shared", 630]
        assert report["warnings"] == []


def test_one_bad_script_fails_the_check_and_hides_no_other(host):
    bad, binary, good = check(host, "\n#PBS -l nodes=1:ppn=many\ntrue", b"\x7fELF\0\0\0", "true",
                              status=1)
    assert bad["errors"][0].startswith("line 2: ") and "many" in bad["errors"][0]
    assert bad["gpus_total"] is None
    assert "NUL" in binary["errors"][0]
    assert (good["errors"], good["cpus_total"], good["gpus_total"]) == ([], 1, 0)
    (absent,) = host.json("pbs", "check", "absent.pbs", status=1)["scripts"]
    assert "No such file" in absent["errors"][0]


def test_words_for_people(host):
    script = "#PBS \u2013l nodes=2:gpus=1\n#PBS -N \x1b[2J\necho\n#PBS -l walltime=1\n"
    out = host.call("pbs", "check", "-", input=script, status=1).stdout
    assert out.startswith("-: 2 GPUs and 2 CPUs on 2 hosts\n")
    assert "warning: line 1: " in out and "en dash" in out
    assert "warning: line 4: " in out and "after the first command, on line 3" in out
    assert "error: line 2: " in out and "\x1b" not in out
    assert "Usage" in host.call("pbs", "check", status=2).stderr


def test_the_sites_settings_count(host):
    (host.home / "gpulot.yaml").write_text(
        "pbs:\n  gpu_mode: shared\n  properties: {n1: [fat]}\n"
        "  queues:\n    short: {limits: {walltime: 1h}}\n")
    fine, long, odd = check(host, "#PBS -l nodes=1:fat:gpus=1\ntrue", "#PBS -l walltime=2:00:00\nx",
                            "#PBS -l nodes=1:thin\n#PBS -q long\ntrue", status=1)
    assert (fine["mode"], fine["walltime_s"], fine["warnings"]) == ("shared", 3600, [])
    assert "limit of queue short is 01:00:00" in long["errors"][0]
    assert "'thin'" in odd["warnings"][0] and "line 2: Unknown queue 'long'" in odd["errors"][0]
    (host.home / "gpulot.yaml").write_text("pbs:\n  gpu_mode: prohibited\n")
    assert "line 2: gpu_mode" in host.call("pbs", "check", "x", status=1).stderr
