"""Holds the #includes of src/ to the table of folders in docs/architecture.md."""
import os
import pathlib
import re
import sys
from collections.abc import Iterator

PAGE = "docs/architecture.md"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def read_table(page: str) -> dict[str, set[str]]:
    """Each folder, with those that its row names."""
    table: dict[str, set[str]] = {}
    section = page.partition("\n## Folders\n")[2].partition("\n## ")[0]
    for folders, uses in re.findall(r"^\|( `[^|]*)\|.*\|([^|]*)\|$", section, re.MULTILINE):
        named = set(re.findall(r"[\w/]+", uses))
        table.update({folder: named for folder in re.findall(r"`([\w/]+)`", folders)})
    return table


def within_reach(table: dict[str, set[str]], folder: str) -> set[str]:
    reached: set[str] = set()
    more = table[folder]
    while more:
        reached |= more
        more = {used for name in more for used in table.get(name, ())} - reached
    return reached


def includes(src: pathlib.Path, file: pathlib.Path) -> Iterator[tuple[int, str]]:
    """The line and the folder of each header of src/ that `file` includes."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if found := INCLUDE.match(line):
            for start in (file.parent, src):
                header = pathlib.Path(os.path.normpath(start / found[1]))
                if header.is_file() and src in header.parents:
                    yield number, str(header.parent.relative_to(src))
                    break


def faults(root: pathlib.Path) -> Iterator[str]:
    src = root / "src"
    table = read_table((root / PAGE).read_text())
    folders = {str(path.relative_to(src)) for path in src.rglob("*") if path.is_dir()}
    for name in sorted(set(table).union(*table.values()) - folders):
        yield f"{PAGE}: there is no src/{name}"
    for folder in sorted(folders):
        if folder not in table:
            yield f"{PAGE}: src/{folder} has no row in the table of folders"
            continue
        allowed = within_reach(table, folder)
        if folder in allowed:
            yield f"{PAGE}: {folder} depends on itself"
        for file in sorted((src / folder).glob("*.[ch]")):
            for number, used in includes(src, file):
                if used != folder and used not in allowed:
                    yield f"{file.relative_to(root)}:{number}: {folder} may not use {used}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(pathlib.Path.cwd())) or 0)
