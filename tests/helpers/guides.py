"""Reads the commands and snippets of a page of the docs, so that a test can run them as they are written."""

import re

from support import ROOT

# What the pages tell a reader to connect to.
ADDRESS = "localhost:50051"


def blocks(page, language, address=ADDRESS):
    """The page's fenced blocks in one language, in order, pointed at the server at `address`."""
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found, f"{page} has no {language} block"
    return [block.replace(ADDRESS, address) for block in found]


def languages(page):
    """The languages of the page's fenced blocks."""
    return set(re.findall(r"^```(\w*)\n.*?^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE))
