"""Replays each fuzz target's seeds, and the inputs that once broke it, with no need of clang."""
import subprocess

import pytest

from harness import BUILD, ROOT

TARGETS = sorted(source.stem[len("fuzz_"):] for source in (ROOT / "tests/fuzz").glob("fuzz_*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_corpus(target):
    inputs = sorted((ROOT / "tests/fuzz/corpus" / target).iterdir())
    result = subprocess.run([BUILD / "tests" / f"fuzz_{target}", *inputs], capture_output=True,
                            text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Running: ") == len(inputs) > 0
