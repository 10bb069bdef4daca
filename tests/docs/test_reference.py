"""What a user can write is in the docs, and what the docs name exists."""

import re

import pytest
import typer

from everdict.cli.commands import app
from everdict.plugins import GRADERS
from everdict.schemas.schedules import ScheduleSpec
from everdict.schemas.submissions import Submission
from tests.docs.kit import PAGES, ROOT, blocks

MANUAL = "".join(page.read_text() for page in PAGES)
WORDS = set(re.findall(r"\w+", MANUAL))
# The CLI fills these in, from local files.
NOT_WRITTEN_BY_HAND = {"UploadedFile", "HarborEnvironment", "HarborVerifier", "HarborArtifact", "HarborCollector"}


@pytest.mark.parametrize(
    "shape", [Submission, ScheduleSpec, *map(GRADERS.find, GRADERS.built_in)], ids=lambda shape: shape.__name__
)
def test_every_key_is_in_the_manual(shape):
    schema = shape.model_json_schema()
    parts = [schema, *(part for name, part in schema.get("$defs", {}).items() if name not in NOT_WRITTEN_BY_HAND)]
    assert {key for part in parts for key in part.get("properties", ())} - WORDS == set()


def test_every_grader_and_setting_is_in_the_manual():
    assert [kind for kind in GRADERS.built_in if f"`{kind}`" not in MANUAL] == []
    assert set(re.findall(r'"(EVERDICT_\w+)"', (ROOT / "config/settings.py").read_text())) - WORDS == set()


def test_every_route_that_it_names_exists(idle_api):
    paths = idle_api.http.get("/openapi.json").json()["paths"]
    for method, path in re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[^`?]+)", MANUAL):
        assert method.lower() in paths[path]


def test_every_command_and_option_that_it_names_exists():
    typed = "".join(text for page in PAGES for _, text in blocks(page, "sh"))
    top = typer.main.get_command(app)
    for line in re.findall(r"`everdict ([^`]+)`", MANUAL) + re.findall(r"^everdict ([^#&\n]+)", typed, re.MULTILINE):
        command, words = top, line.split()
        while hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {"--help"} | {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known, line


def test_every_file_that_it_names_exists():
    folders = "benchmarks|config|deploy|everdict|examples|ingest|judges|runners|scorecards|tests"
    assert [path for path in re.findall(rf"`((?:{folders})/[\w./-]+)`", MANUAL) if not (ROOT / path).exists()] == []
