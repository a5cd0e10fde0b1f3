"""Each kind of file, as people save it, gives the clean file's result or a message with the cause.
"""
import json
import re

import pytest

from harness import cards


def read_settings(host, file):
    file.rename(host.home / "gpulot.yaml")
    return host.call("submit", "--dry-run", "--gpus", 2, "true", status=None)


def read_machine(host, file):
    file.rename(host.file)
    return host.call("gpus", "--json", status=None)


def read_sweep(host, file):
    result = host.call("submit", "--each", file, status=None)
    if job := result.stdout.strip():
        host.call("wait", job)
        result.stdout = "".join(host.call("logs", f"{job}.{i}").stdout for i in (1, 2))
    return result


def read_script(host, file):
    return host.call("pbs", "check", file, status=None)


def read_slurm_script(host, file):
    return host.call("slurm", "check", file, status=None)


def read_trace(host, file):
    pods = host.home / "pods.csv"
    pods.write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,2,1000\n")
    result = host.call("replay", "--in-order", "--nodes", file, "--pods", pods, "--placements",
                       host.home / "placed", status=None)
    result.stdout = "" if result.returncode else (host.home / "placed").read_text()
    return result


XML = """<?xml version="1.0" ?>
<nvidia_smi_log>
  <gpu id="00000000:3B:00.0">
    <uuid>GPU-a</uuid>
    <product_name>Tesla T4</product_name>
  </gpu>
</nvidia_smi_log>
"""
# How each is read, the clean file, and words that its result has.
KINDS = {
    "settings": (read_settings, '# Ours\nadmin_group: "root"\nlimits:\n  time: 7d\n', "7d"),
    "machine": (read_machine, json.dumps(cards(2), indent=2) + "\n", "A5000"),
    "xml": (read_machine, XML, "Tesla T4"),
    "sweep": (read_sweep,
              '# Don\u2019t\necho -n "a \u201cb\u201d"\necho c\u2013d # \u201ce\u201d\n',
              "a \u201cb\u201dc\u2013d"),
    "script": (read_script, '#!/bin/sh\n#PBS -l "nodes=1:gpus=2" \\\n  -l walltime=60\ntrue\n',
               "2 GPUs and 1 CPU on 1 host, for up to 1m"),
    "sbatch": (read_slurm_script,
               '#!/bin/sh\n#SBATCH --gres="gpu:2" -N 1 # Don\u2019t\n#SBATCH --time=1\ntrue\n',
               "2 GPUs and 1 CPU for 1 task on 1 host, for up to 1m"),
    "trace": (read_trace, "sn,cpu_milli,memory_mib,gpu\na,1000,1000,1\nb,1000,1000,2\n", "p,b,0|1"),
}
SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + re.sub(r"(?<!\\)\n", "\n\n", text)).encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def host(lab):
    return lab.host(cards(2))


def read(host, kind, contents):
    file = host.lab.path / "saved"
    file.write_bytes(contents)
    result = KINDS[kind][0](host, file)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_every_saving_gives_the_clean_result(host, kind):
    _, text, words = KINDS[kind]
    status, clean = read(host, kind, text.encode())
    assert status == 0 and words in clean
    for name, save in SAVINGS.items():
        assert read(host, kind, save(text)) == (0, clean), name


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_refused(host, kind, encoding):
    status, said = read(host, kind, KINDS[kind][1].encode(encoding))
    assert status != 0 and "line 1: a NUL byte; save the file as UTF-8" in said


@pytest.mark.parametrize("kind, old, new", [
    ("settings", "limits:\n  time: 7d", "LIMITS:\n  Time:\t7D"),
    ("machine", "  ", "\t"),
    ("xml", "  ", "\t"),
    ("sweep", "echo ", "\techo\t"),
    ("script", "nodes=1:gpus", "NODES=1:GPUS"),
    ("script", "#PBS -l ", "#PBS\t-l\u00a0"),
    ("sbatch", "#SBATCH --time", "#SBATCH\t--time"),
    ("sbatch", " -N 1", "\u00a0-N\u00a01"),
    ("trace", ",", ";"),
    ("trace", "sn,cpu_milli", "SN,CPU Milli"),
])
def test_other_spellings_give_the_clean_result(host, kind, old, new):
    text = KINDS[kind][1]
    assert old in text
    assert read(host, kind, text.replace(old, new).encode()) == read(host, kind, text.encode())


@pytest.mark.parametrize("kind, old, new, words", [
    ("settings", '"root"', "\u201croot\u201d", "line 2: a curly quote"),
    ("settings", "  time", "\u00a0\u00a0time", "line 4: a no-break space"),
    ("settings", "7d", "7d\u00a0", "line 4: a no-break space"),
    ("settings", "  time", "\ttime", "line 4: .*spaces, not tabs"),
    ("settings", "# Ours", "\tidle_exit: 1m", "line 1: .*spaces, not tabs"),
    ("settings", "time: ", "time:", "a space after the colon"),
    ("settings", "Ours", "Caf\udce9", "line 1: .*save the file as UTF-8"),
    ("machine", '"cpus"', "\u201ccpus\u201d", "line 4: .*a curly quote"),
    ("machine", '  "cpus"', '\u00a0"cpus"', "line 4: .*a no-break space"),
    ("machine", '"cpus"', "'cpus'", "line 4: .*take double quotes"),
    ("machine", '"cpus"', '// "cpus"', "line 4: .*no comments"),
    ("machine", "  ]", "  ],", "no comma after a last item"),
    ("machine", '"gpus"', '"GPUs"', 'unknown key "GPUs"; the keys are .* gpus'),
    ("sweep", '"a \u201cb\u201d"', "\u201ca b\u201d", "line 2: a curly quote"),
    ("sweep", "-n", "--name=\u2018a\u2019", "line 2: a curly quote"),
    ("sweep", "-n", "\u2013n", "line 2: a dash that is not '-'"),
    ("sweep", "echo c", "echo\u00a0c", "line 3: a no-break space"),
    ("sweep", "echo c", "\ufeffecho c", "line 3: .*byte-order mark"),
    ("sweep", "\necho c", "\recho c", "line 2: a carriage return"),
    ("script", '"nodes=1:gpus=2"', "\u201cnodes=1:gpus=2\u201d", "line 2: a curly quote"),
    ("sbatch", '"gpu:2"', "\u201cgpu:2\u201d", "line 2: a curly quote"),
    ("sbatch", "gpu:2", "GPU:2", "line 2: .*cards are gpu"),
    ("sbatch", "--time", "\u2013time", "line 3: .*dash"),
    ("sbatch", "#SBATCH --time", "#sbatch --time", "line 3: .*a directive begins with #SBATCH"),
    ("sbatch", "#SBATCH --time", " #SBATCH --time", "line 3: "),
    ("script", "#PBS", "#pbs", "line 2: .*a directive begins with #PBS"),
    ("script", "\n#PBS", "\n# note\r#PBS", "line 2: a carriage return"),
    ("script", "60\n", "60 # note\r", "line 3: a carriage return"),
    ("script", "true", "true\r#PBS -l mem=1gb", "line 4: a carriage return"),
    ("trace", "a,1000", 'a,"1,000"', "line 2: cpu_milli: '1,000' is not a whole number"),
])
def test_what_cannot_be_read_is_named(host, kind, old, new, words):
    text = KINDS[kind][1]
    assert old in text
    status, said = read(host, kind, text.replace(old, new).encode(errors="surrogateescape"))
    assert re.search(words, said) and (status != 0 or "warning: " in said), said
