"""These suites need root, Chromium and PostgreSQL's server. Without them they fail."""
import contextlib

import pytest

from browser import Browser
from harness import Lab


@pytest.fixture(scope="session")
def chromium():
    with contextlib.closing(Lab()) as lab:
        browser = Browser(lab)
        yield browser
        browser.driver.quit()


@pytest.fixture
def page(chromium, serve):
    """A browser whose console must stay empty. It leaves the page before the servers stop."""
    chromium.resize(1440)
    chromium.console()
    yield chromium
    messages = chromium.console()
    chromium.driver.get("about:blank")
    assert messages == []
