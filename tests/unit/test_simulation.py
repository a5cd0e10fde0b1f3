"""Runs the seeded simulation of tests/simulation briefly. bench/simulation runs it at length."""
import subprocess

import pytest

from harness import BUILD


def simulate(*flags):
    return subprocess.run([BUILD / "tests/simulate", *map(str, flags)], capture_output=True,
                          text=True)


@pytest.mark.parametrize("seed", range(1, 7))
def test_the_promises_hold(seed):
    result = simulate("--seed", seed, "--jobs", 600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "600 jobs" in result.stdout and " 0 faults" not in result.stdout


def test_a_seed_reproduces_its_run():
    first, again, other = (simulate("--seed", seed, "--jobs", 400, "--trace").stdout
                           for seed in (7, 7, 9))
    assert first == again
    assert first.split("digest")[-1] != other.split("digest")[-1]


@pytest.mark.parametrize("safeguard, rule", [
    ("top-job", "every waiting job's turn comes"),
    ("rollback", "a job starts again only on proof"),
])
def test_it_fails_without_a_safeguard(safeguard, rule):
    result = simulate("--runs", 9, "--jobs", 1000, "--without", safeguard)
    assert result.returncode == 1 and rule in result.stdout, result.stdout + result.stderr
