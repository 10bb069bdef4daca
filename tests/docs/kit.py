"""The project's Markdown pages, and their fenced blocks."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
STARTER = ROOT / "everdict/cli/starter"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [(language, text) for language, text in FENCED.findall(page.read_text()) if language in languages]


def only_block(name, language, holding=""):
    [text] = [text for _, text in blocks(ROOT / "docs" / name, language) if holding in text]
    return text
