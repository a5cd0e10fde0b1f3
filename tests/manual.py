"""Reads the examples of README.md and docs/."""
import collections
import re
import textwrap

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# A fenced block, which may be inside a list, or an indented one.
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$|(?<=\n\n)((?: {4}[^\n]*\n)+)", re.M | re.S)

Block = collections.namedtuple("Block", "place language text")


def blocks(*pages):
    """An indented block counts as shell commands."""
    for page in pages or PAGES:
        text = page.read_text()
        for found in BLOCK.finditer(text):
            line = text.count("\n", 0, found.start()) + 1
            yield Block(f"{page.name}:{line}", "sh" if found[4] else found[2],
                        textwrap.dedent(found[4] or found[3]))
