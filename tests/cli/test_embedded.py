import signal
from pathlib import Path

import psutil
import pytest

from everdict.client import connect
from tests.support.evals import an_eval, held_at, starts
from tests.support.processes import processes_with
from tests.support.services import free_port, listening, until

EXAMPLES = Path(__file__).parents[2] / "examples"
# An agent that ignores polite signals, and has a child in another session and another with no environment.
STUBBORN = "trap '' TERM INT; (setsid sleep MARK &); (cd /; setsid env -i sleep MARK &); sleep MARK"


def test_init_then_run_works_beside_a_users_own_modules(new_shell):
    shell = new_shell
    for name in ("config", "judges", "celery", "yaml"):
        shell.write(f"{name}.py", "raise SystemExit('the user's module was imported')")
    shell.run("init")
    assert "100.0% (4 of 4), 95% interval" in shell.run("run", "eval.yaml").stdout
    assert (shell.folder / ".everdict/.gitignore").read_text() == "*\n"
    assert "would be overwritten" in shell.run("init", expect=2).stderr
    first, second = shell.json("list")["items"][0], shell.json("run", "eval.yaml", "--trials", 2, "--limit", 3)
    assert second["harness"] == first["harness"]
    assert second["dataset"] == first["dataset"]
    assert second["requested"] == 6
    assert shell.json("show", second["id"]) == second
    assert first["id"] in shell.run("list").stdout


@pytest.mark.parametrize("example", ["word-problems", "code"])
def test_the_examples_run(shell, example):
    assert shell.json("run", EXAMPLES / example / "eval.yaml")["headlinePassRate"] > 0.8


def test_the_summary_shows_failures_errors_and_flaky_cases_as_plain_text(shell):
    agent = r"case {{case_id}}.{{trial}} in c0.1) printf 'oops\033[2J';; c1.*) missing-tool;; *) echo {{task}};; esac"
    shell.write("eval.yaml", an_eval(agent, 3, trials=2))
    shown = shell.run("run", "eval.yaml", expect=3).stdout
    for part in ("expected  word0", "actual    oops", "missing-tool", "75.0% (3 of 4)", "2 could not run", "c0 (1/2)"):
        assert part in shown
    assert "\x1b" not in shown
    card = shell.json("list")["items"][0]["id"]
    assert [result.get("verdict") for result in shell.results(card)] == [True, False, None, None, True, True]
    assert shell.run("results", card, "--outcome", "failed").stdout.startswith("FAIL  c0 (trial 1)")
    assert "answer" in shell.run("results", card, "--case", "c2").stdout
    assert shell.json("retry", card, expect=3)["origin"]["retryOf"] == card


@pytest.mark.parametrize(
    ("document", "arguments", "code"),
    [
        (an_eval("echo word0"), [], 0),
        (an_eval("echo word0"), ["--min-pass-rate", 0.5], 0),
        (an_eval("echo word0"), ["--min-pass-rate", 0.51], 1),
        (an_eval("[ {{case_id}} = c0 ] && echo word0 || exit 127"), ["--min-pass-rate", 0.5], 3),
        (an_eval(budget={"runs": 1}), [], 3),
        (an_eval(graders=[]), [], 0),
        (an_eval("exit 1", graders=[]), [], 3),
        (an_eval(graders=[]), ["--min-pass-rate", 0], 2),
        (an_eval(), ["--min-pass-rate", 90], 2),
        (an_eval(), ["--detach"], 2),
        (an_eval("false"), ["--dry-run"], 0),
    ],
)
def test_exit_codes(shell, document, arguments, code):
    shell.write("eval.yaml", document)
    shell.run("run", "eval.yaml", *arguments, expect=code)
    assert len(shell.json("list")["items"]) == (code != 2 and "--dry-run" not in arguments)


def test_a_retry_keeps_the_minimum_pass_rate(shell, tmp_path):
    shell.write("eval.yaml", an_eval(f"mkdir {tmp_path}/once && exit 75; echo wrong", 1, retries=0))
    shell.run("retry", shell.json("run", "eval.yaml", "--min-pass-rate", 0.9, expect=3)["id"], expect=1)


def test_the_callers_variable_is_a_secret_that_is_never_stored(shell):
    shell.write(
        "eval.yaml",
        an_eval('echo "$KEY ${OTHER:-}" >&2; echo "$KEY"', harness={"env": {"KEY": {"secretRef": "TOKEN"}}}),
    )
    assert "Set the variable TOKEN" in shell.run("run", "eval.yaml", expect=2).stderr
    shown = shell.run("run", "eval.yaml", TOKEN="made-up-key", OTHER="made-up-other").stdout
    stored = b"".join(path.read_bytes() for path in (shell.folder / ".everdict").rglob("*") if path.is_file())
    assert ("actual    ***" in shown) is True
    assert (b"made-up" in stored) is False


@pytest.mark.parametrize("how", ["ctrl-c", "terminate", "cancel"])
def test_stopping_ends_the_agents_whole_process_tree(shell, how):
    mark = f"600.{free_port()}"
    shell.write("eval.yaml", an_eval(STUBBORN.replace("MARK", mark), 4, concurrency=2))
    running = shell.start("run", "eval.yaml")
    until(lambda: len(processes_with(mark)) == 6)
    if how == "cancel":
        shell.run("cancel", shell.json("list")["items"][0]["id"])
    else:
        running.send_signal(signal.SIGINT if how == "ctrl-c" else signal.SIGTERM)
    assert running.wait(20) == (3 if how == "cancel" else 130)
    assert not processes_with(mark)
    assert ("cancelled" if how == "cancel" else "interrupted") in shell.run("list").stdout


@pytest.mark.parametrize("janitor_dies_too", [False, True])
def test_resume_finishes_after_kill_9(shell, tmp_path, janitor_dies_too):
    gate, mark = tmp_path / "gate", f"600.{free_port()}"
    shell.write("eval.yaml", an_eval(held_at(gate, 4, mark), 6, concurrency=2, retries=0))
    shell.env["TMPDIR"] = str(tmp_path)
    running = shell.start("run", "eval.yaml")
    until(lambda: len(processes_with(mark)) == 2)
    card = shell.json("list")["items"][0]["id"]
    until(lambda: len(shell.results(card)) == 4)
    assert "still running" in shell.run("resume", expect=2).stderr

    if janitor_dies_too:
        next(child for child in psutil.Process(running.pid).children() if "janitor" in str(child.cmdline())).kill()
    running.kill()
    running.wait()
    if not janitor_dies_too:
        until(lambda: not processes_with(mark))
    gate.touch()
    assert shell.json("resume")["casePass"] == shell.json("resume", card)["casePass"] == {"pass": 6, "total": 6}
    assert sorted(starts(gate)) == ["c0", "c1", "c2", "c3", "c4", "c4", "c5", "c5"]
    assert len(shell.results(card)) == 6
    assert processes_with(mark) == []
    assert list(tmp_path.glob("everdict-*")) == []
    assert "no unfinished scorecard" in shell.run("resume", expect=2).stderr


def test_processes_that_share_data_each_drive_only_their_own_scorecard(new_shell):
    shell = new_shell
    for who in ("one", "two", "three"):
        env = {"KEY": {"secretRef": "TOKEN"}, "WHO": who}
        shell.write(f"{who}.yaml", an_eval('sleep 0.1; [ "$KEY" = "$WHO" ] && echo {{task}}', 30, harness={"env": env}))
    runs = [shell.start("run", f"{who}.yaml", "--min-pass-rate", 1, TOKEN=who) for who in ("one", "two", "three")]
    assert [run.wait(60) for run in runs] == [0, 0, 0]


def test_serve_runs_everything_behind_a_key_and_stops_cleanly(shell):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    key = shell.run("keys", "create", "--role", "ci").stdout
    assert "/admin/" in shell.run("users", "create", "operator-1", "--operator", stdin="long and odd\n").stderr
    server = shell.start("serve", "--port", port)
    until(lambda: listening(port))
    assert "Cannot listen" in shell.run("serve", "--port", port, expect=2).stderr
    shell.run("init")
    assert "unknown or was revoked" in shell.run("list", expect=2, EVERDICT_URL=url, EVERDICT_API_KEY="x").stderr
    card = shell.run("run", "eval.yaml", "--detach", EVERDICT_URL=url, EVERDICT_API_KEY=key).stdout.strip()
    with connect(url, key) as client:
        assert client.wait(card).passed == 4
    server.terminate()
    assert server.wait(20) == 0
    assert "Cannot reach" in shell.run("list", expect=3, EVERDICT_URL=url, EVERDICT_API_KEY=key).stderr


def test_the_python_client_runs_embedded(shell):
    shell.run("init")
    program = (
        "from everdict.client import connect, load_eval\n"
        "for _ in range(2):\n"
        "    with connect() as client:\n"
        "        card = client.submit(load_eval('eval.yaml'))\n"
        "        client.wait(card.id)\n"
        "        print(sum(result.verdict for result in client.results(card.id)))\n"
    )
    done = shell.python(program)
    assert done.stdout == "4\n4\n"
    assert done.stderr == ""
