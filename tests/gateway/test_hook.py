"""A Python agent whose base URL is in its code. The mock stands in for the provider's own endpoint."""

import pytest

from everdict.schemas.model_specs import OFFICIAL_URLS
from tests.gateway.kit import KEY
from tests.python_agents.kit import answer_of, python_eval, results_of
from tests.support.mock_model import MockModel
from tests.support.provider import looks_up, refusal, steps_in

AGENT = """
    import asyncio, http.client, json, os, urllib.request
    import aiohttp, httpx2, requests

    PATH = "/v1/chat/completions"
    HEADERS = {"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "its-own")}

    async def with_aiohttp(origin, body):
        async with aiohttp.ClientSession(origin) as session, session.post(PATH, data=body, headers=HEADERS) as reply:
            await reply.read()

    def with_http_client(origin, body):
        connection = http.client.HTTPConnection(origin.removeprefix("http://"))
        connection.request("POST", PATH, body)
        connection.getresponse().read()

    WAYS = {
        "httpx2": lambda origin, body: httpx2.post(origin + PATH, content=body, headers=HEADERS),
        "requests": lambda origin, body: requests.post(origin + PATH, body, headers=HEADERS),
        "urllib": lambda origin, body: urllib.request.urlopen(urllib.request.Request(origin + PATH, body, HEADERS)),
        "http.client": with_http_client,
    }

    async def answer(task, vars):
        body = json.dumps({"model": "gpt-4.1", "messages": [{"role": "user", "content": task}]}).encode()
        for origin in vars["origins"].split():
            if vars["way"] == "aiohttp":
                await with_aiohttp(origin, body)
            else:
                await asyncio.get_running_loop().run_in_executor(None, WAYS[vars["way"]], origin, body)
        return os.environ.get("OPENAI_BASE_URL", task)
"""
WAYS = ["httpx2", "aiohttp", "requests", "urllib"]


@pytest.fixture
def run(api, model, monkeypatch):
    monkeypatch.setitem(OFFICIAL_URLS, "openai", f"{model.origin}/v1")

    def run(ways, *origins):
        cases = [
            {"task": f"word{number}", "expected": f"word{number}", "vars": {"way": way, "origins": " ".join(origins)}}
            for number, way in enumerate(ways)
        ]
        graders = [{"id": "answer-match"}, {"id": "trace-check", "config": {"never": ["delete"]}}, {"id": "cost"}]
        return api.run(python_eval(api, AGENT, cases, graders=graders))

    return run


def test_each_librarys_call_to_the_provider_is_traced_and_gets_the_workspaces_key(api, run, model):
    api.put("/secrets/OPENAI_API_KEY", {"value": KEY, "origins": [model.origin]})
    results = results_of(run(WAYS, model.origin))
    assert [answer_of(result) for result in results] == [f"word{number}" for number in range(4)]
    assert [steps_in(result["trace"])[0] for result in results] == [("llm_call", 100 + n, 10) for n in range(4)]
    assert [request.headers["authorization"] for request in model.requests] == [f"Bearer {KEY}"] * 4


def test_a_call_past_the_gateway_leaves_tools_and_cost_unmeasured(run, model):
    with MockModel(looks_up) as elsewhere:
        card = run([*WAYS, "http.client"], model.origin, elsewhere.origin)
    assert len(elsewhere.requests) == 5
    assert [result["outcome"] for result in results_of(card)] == ["unmeasured"] * 5
    for result in results_of(card):
        assert all(f"127.0.0.1:{elsewhere.server_port}, past" in score["detail"] for score in result["scores"][1:])
    assert card["spent"]["unpriced"] == 5
    assert "Bearer its-own" in {request.headers.get("authorization") for request in model.requests}


def test_a_stand_in_that_another_host_refuses_is_not_the_agents_failure(api, run, model):
    api.put("/secrets/OPENAI_API_KEY", {"value": KEY, "origins": [model.origin]})
    with MockModel(refusal(401)) as elsewhere:
        [result] = results_of(run(["urllib"], elsewhere.origin))
    assert result["outcome"] == "error"
    assert "name its base URL in harness.env" in result["failure"]["message"]
    assert KEY not in str(elsewhere.requests)
