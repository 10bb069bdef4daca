import json
import subprocess

from tests.support.processes import EVERDICT


def test_sigterm_ends_it_while_its_input_is_open(shell):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([EVERDICT, "mcp"], cwd=shell.folder, env=shell.env, text=True, **pipes) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(30) == 130
        assert server.stderr.read() == ""
