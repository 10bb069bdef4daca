"""After an import, each test has the verdict that promptfoo 0.126.0 gave it. See benchmarks/promptfoo_verdicts.py."""

import json
import os
import shutil

import pytest

from everdict.client import load_eval
from everdict.importing.promptfoo import import_config
from tests.support import promptfoo
from tests.support.mock_model import MockModel

RECORDED = json.loads(promptfoo.VERDICTS.read_text())
LETTERS = {"passed": "P", "failed": "F"}


@pytest.fixture
def model(monkeypatch, settings):
    settings.SECRETS_FROM_ENVIRONMENT = True
    with MockModel(promptfoo.reply) as model:
        for name, value in promptfoo.environment(model.origin).items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.mark.parametrize("name", sorted(os.listdir(promptfoo.CONFIGS)))
def test_each_test_has_promptfoos_verdict(api, model, needs, tmp_path, name):
    needs("node")
    folder = shutil.copytree(promptfoo.CONFIGS / name, tmp_path / name)
    report = import_config(folder / "promptfooconfig.yaml")
    assert report.left_out == []
    loaded = load_eval(folder / "eval.yaml")
    if loaded.body.matrix:
        ids = [variant.scorecard.id for variant in api.client.submit_matrix(loaded).variants]
    else:
        ids = [api.client.submit(loaded).id]
    cards = [api.settled(one) for one in ids]
    results = [card["scorecard"]["results"] for card in cards]
    assert ["".join(LETTERS.get(one["outcome"], "?") for one in column) for column in results] == RECORDED[name]
    # promptfoo fails the run if any test fails.
    assert [card["outcome"]["result"] == "pass" for card in cards] == ["F" not in column for column in RECORDED[name]]
