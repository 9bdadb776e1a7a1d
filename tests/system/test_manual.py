"""The manual's links lead somewhere, its contents are whole, and its reference is current."""

import os
import re
import subprocess
import sys

import pytest
from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = DOCS / "README.md"
    assert set(DOCS.glob("*.md")) - {target for target, _ in links(contents)} == {contents}


def test_the_reference_is_current(binary):
    command = [sys.executable, DOCS / "generate_reference.py"]
    printed = subprocess.check_output(command, env=os.environ | {"PULLBACK_BINARY": binary}, timeout=120)
    assert printed.decode() == (DOCS / "reference.md").read_text(encoding="utf-8"), (
        "run `build/venv/bin/python docs/generate_reference.py > docs/reference.md`"
    )
