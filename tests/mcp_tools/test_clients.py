"""The official client, against real `everdict` processes."""

import json
from contextlib import asynccontextmanager

import anyio
import httpx2 as httpx
import pytest
from jsonschema import validate
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.processes import EVERDICT, Shell
from tests.support.services import free_port, listening, until

AGENT = "import sys\nprint(sum(map(int, sys.argv[1].split('+'))){})\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    shell, port = Shell(tmp_path_factory.mktemp("mcp") / "server"), free_port()
    shell.keys = {role: shell.run("keys", "create", "--role", role).stdout.strip() for role in ("member", "viewer")}
    shell.url = f"http://127.0.0.1:{port}"
    shell.start("serve", "--port", port)
    until(lambda: listening(port))
    yield shell
    shell.close()


@asynccontextmanager
async def over_http(server, role, query="", **options):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {server.keys[role]}"}, timeout=60) as http,
        Client(streamable_http_client(f"{server.url}/mcp{query}", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(shell, **variables):
    return Client(StdioServerParameters(command=EVERDICT, args=["mcp"], cwd=shell.folder, env=shell.env | variables))


async def use(client, tool, *, refused=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == refused, result.content
    return json.loads(result.content[0].text)


async def register_run_read_and_gate(connection):
    """A program can call a tool that is not listed, as several of these are not."""
    async with connection as client:
        cases = [{"id": f"c{n}", "task": f"{n}+{n}", "expected": str(2 * n)} for n in range(12)]
        await use(client, "create_dataset", id="sums", version="1.0.0", cases=cases)
        ids = []
        for version, fault in (("1.0.0", ""), ("2.0.0", " % 4")):
            files = [{"path": "agent.py", "text": AGENT.format(fault)}]
            command = "python3 -S agent.py {{task}}"
            await use(client, "register_harness", id="adder", version=version, command=command, files=files)
            body = {"dataset": {"id": "sums"}, "harness": {"id": "adder"}, "graders": [{"id": "answer-match"}]}
            ids.append((await use(client, "run_scorecard", **body))["id"])
            assert (await use(client, "wait_for_scorecard", id=ids[-1]))["status"] == "succeeded"
        assert (await use(client, "get_scorecard", id=ids[1]))["casePass"] == {"pass": 2, "total": 12}
        failure = (await use(client, "list_scorecard_results", id=ids[1], outcome="failed"))["items"][0]
        assert failure["caseId"] == "c2"
        assert failure["scores"][0]["detail"]["expected"] == "4"
        assert (await use(client, "gate_scorecards", baseline=ids[0], candidate=ids[1]))["decision"] == "block"
        assert (await use(client, "gate_scorecards", baseline=ids[1], candidate=ids[0]))["decision"] == "pass"


def test_a_client_registers_runs_reads_a_failure_and_gates_over_http(server):
    anyio.run(register_run_read_and_gate, over_http(server, "member"))


def test_a_client_does_the_same_over_stdio_with_no_server(shell):
    anyio.run(register_run_read_and_gate, over_stdio(shell))
    assert len(shell.json("list")["items"]) == 2


class Model:
    """As in a coding agent, it can call only listed tools, with arguments that fit their schemas."""

    def __init__(self, client, listing):
        self.client, self.schemas = client, {tool.name: tool.input_schema for tool in listing.tools}

    async def use(self, tool, **arguments):
        validate(arguments, self.schemas[tool])
        return await use(self.client, tool, **arguments)

    async def run(self, agent, **keys):
        rows = "".join(f"c{n},{n}+{n},{2 * n}\n" for n in range(20))
        rows += "".join(f"minus{n},{n + 50}-7,{n + 43}\n" for n in range(3))
        started = await self.use(
            "run_scorecard",
            dataset={"id": "arithmetic", "file": {"path": "cases.csv", "text": "id,task,expected\n" + rows}},
            harness={"id": "calculator", "python": "agent:answer", "files": [{"path": "agent.py", "text": agent}]},
            graders=[{"id": "answer-match"}],
            **keys,
        )
        assert (await self.use("wait_for_scorecard", id=started["id"]))["status"] == "succeeded"
        return await self.use("get_scorecard", id=started["id"])


ONLY_ADDS = "def answer(task):\n    return sum(map(int, task.split('+')))\n"
ONLY_SUBTRACTS = "def answer(task):\n    return eval(task.replace('+', '-'))\n"
DOES_BOTH = "def answer(task):\n    return eval(task)\n"


async def run_read_causes_fix_and_gate(connection):
    async with connection as client:
        listing = await client.list_tools()
        assert len(listing.tools) <= 35
        assert len(listing.model_dump_json(by_alias=True) + client.instructions) <= 30_000
        model = Model(client, listing)

        first = await model.run(ONLY_ADDS)
        assert first["casePass"] == {"pass": 20, "total": 23}
        [cause] = (await model.use("get_scorecard_groups", id=first["id"]))["groups"]
        assert "ValueError" in cause["name"]
        trials = (await model.use("list_scorecard_verdicts", id=first["id"], group=cause["key"]))["items"]
        assert [trial["caseId"] for trial in trials] == ["minus0", "minus1", "minus2"]
        assert "50-7" in str(await model.use("get_run", id=trials[0]["runId"]))

        # Both fixes mend every failure, and only the gate shows that one of them breaks the rest.
        for fix, decision in ((ONLY_SUBTRACTS, "block"), (DOES_BOTH, "pass")):
            tried = await model.run(fix, cases={"failedIn": first["id"]})
            assert (tried["cases"], tried["fixes"]["counts"]["fixed"]) == (3, 3)
            whole = await model.run(fix, gate={"baseline": first["id"]})
            assert [gate["decision"] for gate in whole["gates"]] == [decision]
            stored = await model.use("gate_scorecards", baseline=first["id"], candidate=whole["id"])
            assert stored["decision"] == decision

        found = (await model.use("find_tools", query="versions of an agent"))["tools"][0]
        versions = await model.use(found["callWith"], name=found["name"], arguments={"id": "calculator"})
        assert len(versions["items"]) == 3


def test_the_listed_tools_run_an_eval_read_its_causes_try_a_fix_and_gate_it_over_stdio(shell):
    anyio.run(run_read_causes_fix_and_gate, over_stdio(shell))


def test_the_listed_tools_do_the_same_over_http(server):
    anyio.run(run_read_causes_fix_and_gate, over_http(server, "member"))


@pytest.mark.parametrize("asked_by", ["the variable", "the URL"])
def test_every_tool_is_listed_on_request(server, asked_by):
    async def listed():
        remote = {"EVERDICT_URL": server.url, "EVERDICT_API_KEY": server.keys["member"], "EVERDICT_MCP_TOOLS": "all"}
        by_url = asked_by == "the URL"
        async with over_http(server, "member", "?tools=all") if by_url else over_stdio(server, **remote) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == (await use(client, "find_tools"))["names"]
            assert "create_schedule" in names

    anyio.run(listed)


def test_a_misspelt_choice_of_tools_is_refused(server):
    reply = httpx.post(f"{server.url}/mcp?tools=al", headers={"Authorization": f"Bearer {server.keys['viewer']}"})
    assert (reply.status_code, reply.json()["message"]) == (400, "tools: should be `usual` or `all`, not 'al'.")


@pytest.mark.parametrize("way", ["an older protocol", "stdio"])
def test_a_viewer_is_offered_and_allowed_only_what_reads(server, way):
    async def look():
        remote = {"EVERDICT_URL": server.url, "EVERDICT_API_KEY": server.keys["viewer"]}
        connection = over_stdio(server, **remote) if way == "stdio" else over_http(server, "viewer", mode="legacy")
        async with connection as client:
            tools = (await client.list_tools()).tools
            assert "get_scorecard" in [tool.name for tool in tools]
            assert all(tool.annotations.read_only_hint for tool in tools)
            assert (await use(client, "run_scorecard", refused=True))["code"] == "FORBIDDEN"

    anyio.run(look)


@pytest.mark.parametrize("key", [b"", b"Bearer ak_wrong", b"Bearer \xff"])
def test_the_endpoint_needs_a_key(server, key):
    reply = httpx.post(f"{server.url}/mcp", headers={"Authorization": key}, json={"method": "tools/list"})
    assert reply.status_code == 401
    assert reply.headers["WWW-Authenticate"] == "Bearer"
