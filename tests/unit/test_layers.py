"""The check that holds src/ to the architecture's table, on small trees that break it."""
import subprocess
import sys

import pytest

from harness import ROOT

PAGE = """# Architecture
## Folders

| Folder | Its one job | May use |
|---|---|---|
| `base` | Text | |
| `request` | Asks | base |
| `place` | Fits | request |
| `cli/part` | A part of one | request |
| `cli`, `top` | Front doors | cli/part, place |

## Tests

| `tests` | Holds | Run by |
"""


def check(root, file="cli/a.c", line="", page=PAGE):
    for folder in ("base", "request", "place", "cli", "cli/part", "top"):
        (root / "src" / folder).mkdir(parents=True)
        (root / "src" / folder / "a.h").touch()
    (root / "src" / file).parent.mkdir(exist_ok=True)
    (root / "src" / file).write_text(f"#include <stdio.h>\n{line}\n")
    (root / "docs").mkdir()
    (root / "docs/architecture.md").write_text(page)
    result = subprocess.run([sys.executable, ROOT / "scripts/layers.py"], cwd=root,
                            capture_output=True, text=True)
    assert result.returncode == bool(result.stderr)
    return result.stderr.strip()


@pytest.mark.parametrize("file, line, complaint", [
    ("place/a.c", '#include "base/a.h"', ""),
    ("cli/a.c", '#include "place/a.h"', ""),
    ("base/a.c", '#include "place/a.h"', "src/base/a.c:2: base may not use place"),
    ("base/b.h", "# include <request/a.h>", "src/base/b.h:2: base may not use request"),
    ("cli/part/a.c", '#include "../../top/a.h"', "src/cli/part/a.c:2: cli/part may not use top"),
    ("cli/a.c", '#include "part/a.h"', ""),
    ("cli/part/a.c", '#include "cli/a.h"', "src/cli/part/a.c:2: cli/part may not use cli"),
    ("cli/more/a.c", "", "docs/architecture.md: src/cli/more has no row in the table of folders"),
    ("new/a.c", "", "docs/architecture.md: src/new has no row in the table of folders"),
])
def test_includes_are_held_to_the_table(tmp_path, file, line, complaint):
    assert check(tmp_path, file, line) == complaint


@pytest.mark.parametrize("old, new, complaint", [
    ("| Text | |", "| Text | place |", "base depends on itself"),
    ("| A part of one | request |", "| A part of one | cli |", "cli/part depends on itself"),
    ("| Fits | request |", "| Fits | gone |", "there is no src/gone"),
    ("## Folders", "## Parts", "src/base has no row"),
])
def test_the_table_is_held_to_the_tree(tmp_path, old, new, complaint):
    assert complaint in check(tmp_path, page=PAGE.replace(old, new))
