"""The official client, against real `everdict` processes."""

import json
from contextlib import asynccontextmanager

import anyio
import httpx2 as httpx
import pytest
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
async def over_http(server, role, **options):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {server.keys[role]}"}, timeout=60) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(shell, **variables):
    return Client(StdioServerParameters(command=EVERDICT, args=["mcp"], cwd=shell.folder, env=shell.env | variables))


async def use(client, tool, *, refused=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == refused, result.content
    return json.loads(result.content[0].text)


async def register_run_read_and_gate(connection):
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
