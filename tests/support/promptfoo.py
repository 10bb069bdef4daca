"""The promptfoo configs, and the mock models that both promptfoo and everdict run them against."""

import json
import re
import string
from pathlib import Path

from tests.support.mock_model import Raw

CONFIGS = Path(__file__).parents[1] / "importing/configs"
VERDICTS = CONFIGS.with_name("verdicts.json")
"""For each config, a text for each pair of provider and prompt, with P or F for each test."""


def environment(origin):
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AGENT_KEY"), "mock-key")
    return keys | {"OPENAI_BASE_URL": f"{origin}/v1", "ANTHROPIC_BASE_URL": origin, "AGENT_URL": origin}


def reply(request):
    body = request.body
    if not request.path.startswith("/"):
        # As promptfoo's proxy, it refuses all that is meant for another host.
        return Raw(403)
    if request.path == "/ask":
        is_known = request.headers.get("authorization") == "Bearer mock-key"
        return Raw(200, {"data": {"reply": f"{body['user']} asked {body['message']}"}}) if is_known else Raw(401)
    if request.path.endswith("/embeddings"):
        return _letter_counts(body["input"])
    said = "\n".join(_texts([body.get("system", []), *(message["content"] for message in body["messages"])]))
    if body["model"] == "judge":
        return _verdict(said)
    if body.get("tools") and said.startswith("weather "):
        return _call_of_weather(said.removeprefix("weather "))
    return said.upper() if body["model"] == "shouter" else said


def _texts(content):
    if isinstance(content, str):
        return [content]
    return [content["text"]] if isinstance(content, dict) else [text for part in content for text in _texts(part)]


def _letter_counts(texts):
    texts = [texts] if isinstance(texts, str) else texts
    data = [{"embedding": [text.count(letter) for letter in string.ascii_lowercase]} for text in texts]
    return Raw(200, {"data": data, "usage": {"prompt_tokens": 5, "total_tokens": 5}})


def _verdict(prompt):
    """Only the agent writes in capitals, so this finds its answer in either tool's prompt."""
    passed = re.search(r"Names the fruit (\w+)", prompt)[1].upper() in prompt
    if '"Y" or "N"' in prompt:
        return "Y" if passed else "N"
    if '"category"' in prompt:
        return json.dumps({"category": "C" if passed else "D", "reason": "A mock."})
    return json.dumps({"reason": "A mock.", "score": 0.8 if passed else 0, "pass": passed})


def _call_of_weather(city):
    arguments = json.dumps({"city": int(city) if city.isdigit() else city})
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return Raw(200, {"choices": [{"message": message, "finish_reason": "tool_calls"}]})
