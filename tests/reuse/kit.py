"""A project with an agent, a noisy model and a baseline."""

import itertools
import json
import random
import re
import sys
import time
from pathlib import Path

import yaml

from tests.support.mock_model import PASS, Raw
from tests.support.provider import Turn, refusal, reply

AGENT = (Path(__file__).parent / "shop_agent.py").read_text()
KEY = "the-right-key-0123456789"
BROKEN_LOOKUP = "TOOLS['lookup'] = lambda query: 'found nothing'"


class Provider:
    """It calls a tool, and then answers with what the tool found. One time in three, that tool is `spell`."""

    def __init__(self):
        self.version, self.accuracy, self.retired = "gpt-4.1-2025-04-14", 1.0, False
        self.delays = {}
        """This maps a task to the seconds that each of its calls takes."""
        self._random = random.Random(0)
        self._first_calls = itertools.count()

    def __call__(self, request):
        body = request.body
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return refusal(401, "authentication_error", "Wrong key.")
        if self.retired:
            return refusal(404, "not_found_error", "The model is gone.")
        if body["model"] == "judge":
            return PASS
        if body["model"] == "user":
            return "###STOP###" if len(body["messages"]) > 4 else f"{body['messages'][2]['content']}, please"
        time.sleep(sum(delay for task, delay in self.delays.items() if task in json.dumps(body)))
        whole = reply(request, self._turn(body))
        return Raw(200, whole.body | {"model": self.version}) if isinstance(whole.body, dict) else whole

    def _turn(self, body):
        sent = json.dumps(body.get("messages") or body["input"])
        if found := re.findall(r"found (\w+)", sent):
            is_able = body["model"] == "gpt-4.1" and self._random.random() < self.accuracy
            return Turn(found[-1] if is_able else "No idea.")
        tool = "spell" if next(self._first_calls) % 3 == 0 else "lookup"
        return Turn(calls=[(tool, {"query": re.search(r"word\d+", sent)[0]})])


def write_project(folder, model, edit="", cases=6, **options):
    rows = [{"id": f"c{number}", "task": f"word{number}", "expected": f"word{number}"} for number in range(cases)]
    env = {"OPENAI_BASE_URL": f"{model.origin}/v1", "OPENAI_API_KEY": options.pop("key", KEY)}
    harness = {"id": "shop", "python": "agent:answer", "interpreter": sys.executable, "env": env}
    body = {
        "dataset": {"id": "words", "cases": rows},
        "harness": harness | options.pop("harness", {}),
        "graders": [{"id": "answer-match", "config": {"mode": "exact"}}],
        "concurrency": 8,
        "retries": 0,
    }
    (folder / "agent.py").write_text(f"{AGENT}\n{edit}\n")
    (folder / "eval.yaml").write_text(yaml.safe_dump(body | options))
    return str(folder / "eval.yaml")
