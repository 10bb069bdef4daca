"""Each `yaml` and `json` block is read as the product reads it, and those that need no service are run."""

import json
import shutil

import pytest
import yaml

from everdict.client import load_eval
from everdict.client.ingests import load_ingest
from everdict.schemas.base import parse
from everdict.schemas.schedules import ScheduleSpec
from judges.graders.catalog import GraderCatalog
from tests.docs.kit import PAGES, ROOT, STARTER, blocks, only_block

STARTER_EVAL = yaml.safe_load((STARTER / "eval.yaml").read_text())


@pytest.fixture
def eval_with(tmp_path):
    """The starter's eval, with some of its keys replaced."""
    shutil.copytree(STARTER, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples/harbor/tasks", tmp_path / "tasks")

    def write(text):
        (tmp_path / "eval.yaml").write_text(yaml.safe_dump(STARTER_EVAL | yaml.safe_load(text)))
        return tmp_path / "eval.yaml"

    return write


def every(language):
    for page in PAGES:
        for number, (_, text) in enumerate(blocks(page, language), 1):
            yield pytest.param(text, id=f"{page.name}-{number}")


@pytest.mark.parametrize("text", list(every("yaml")))
def test_each_yaml_block_fits_its_schema(text, eval_with):
    document = yaml.safe_load(text)
    if "cron" in document:
        if document["runTemplate"] == "eval.yaml":
            document["runTemplate"] = load_eval(eval_with("{}")).body
        assert parse(ScheduleSpec, {"name": "nightly"} | document).cron == document["cron"]
    elif "mapping" in document:
        assert load_ingest([], eval_with(text), source={"name": "everdict"})[0].mapping
    else:
        body = load_eval(eval_with(text)).body
        assert set(document) <= set(body.model_dump(exclude_unset=True))
        for grader in body.graders:
            GraderCatalog().build(grader)


@pytest.mark.parametrize("text", list(every("json")))
def test_each_json_block_is_json(text):
    assert json.loads(text)


@pytest.mark.parametrize(("holding", "metric"), [("id: tests-pass", "tests_pass"), ("id: script", "brief")])
def test_the_graders_pass_the_starters_agent(api, eval_with, holding, metric):
    text = only_block("graders-and-judges.md", "yaml", holding)
    card = api.settled(api.client.submit(load_eval(eval_with(text), cases={"limit": 1})).id)
    [result] = card["scorecard"]["results"]
    assert result["verdict"] is True
    assert [score["metric"] for score in result["scores"]] == [metric]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/eval.yaml")), ids=lambda path: path.parent.name)
def test_each_example_folder_loads(path):
    assert load_eval(path).body.harness


def test_the_readme_shows_the_eval_that_init_writes():
    assert blocks(ROOT / "README.md", "yaml") == [("yaml", (STARTER / "python/eval.yaml").read_text())]
