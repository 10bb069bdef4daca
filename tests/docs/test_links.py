import re

import pytest

from tests.docs.kit import FENCED, PAGES, ROOT


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """Those into the repository, as a path and an anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", target):
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page.resolve(), anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        assert path.exists(), path
        assert path.is_relative_to(ROOT.resolve()), path
        assert not anchor or anchor in anchors(path), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    assert {page.resolve() for page in PAGES if page != readme} <= {path for path, _ in links(readme)}


def test_every_page_that_the_source_names_exists():
    folders = ("benchmarks", "config", "deploy", "everdict", "examples", "ingest", "judges", "runners", "scorecards")
    files = [
        path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".yaml", ".html")
    ]
    named = {
        name for path in [ROOT / "Makefile", *files] for name in re.findall(r"\bdocs/[\w-]+\.md", path.read_text())
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
