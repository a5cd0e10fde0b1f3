"""README.md and docs/ lead only to what exists."""
import re

import pytest

from manual import PAGES


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    """Each relative link's file and anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert not [f"{file}#{anchor}" for file, anchor in links(page)
                if not file.exists() or anchor and anchor not in anchors(file)]


def test_the_readme_leads_to_every_page():
    assert not set(PAGES[1:]) - {file for file, _ in links(PAGES[0])}
