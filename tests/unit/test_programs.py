"""Runs each cmocka program that the build has for a test_*.c here."""
import subprocess

import pytest

from harness import BUILD, ROOT

SOURCES = sorted((ROOT / "tests/unit").glob("*/test_*.c"))


@pytest.mark.parametrize("name", [f"{source.parent.name}_{source.stem}" for source in SOURCES])
def test_program(name):
    result = subprocess.run([BUILD / "tests" / name], cwd=ROOT, capture_output=True, text=True,
                            errors="replace")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[       OK ]" in result.stdout or "[  SKIPPED ]" in result.stdout
