"""The manual against the published results and the files that it points to."""

import re
import runpy

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "search/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tables_are_those_of_the_published_results():
    script = runpy.run_path(ROOT / "docs/update_tables.py")
    for page in script["PAGES"]:
        text = page.read_text("utf-8")
        assert "<!-- table: " in text
        assert text == script["updated"](page), "run `uv run python docs/update_tables.py`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
