import re
from pathlib import Path

import pytest

import proximal_jax
from proximal_jax.views.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in proximal_jax.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_the_command_line_page_has_every_option_and_no_other(capsys):
    for command in ([], ["demo"], ["estimate"], ["analyze"], ["app"]):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
    helped, page = capsys.readouterr().out, (ROOT / "docs" / "cli.md").read_text("utf-8")
    option = re.compile(r"--[a-z][a-z-]+")
    assert {*option.findall(page)} == {*option.findall(helped)}
