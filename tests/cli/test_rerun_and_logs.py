import json
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everdict.cli import running, viewing
from everdict.cli.commands import app
from everdict.errors import BadRequest, NotFound
from tests.support.evals import an_eval, running_run


@pytest.fixture
def everdict(api, monkeypatch, capsys):
    """The commands, in this process. Gives the exit code and what was printed."""
    for module in (viewing, running):
        monkeypatch.setattr(module, "open_client", lambda **_: nullcontext(api.client))

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            app(list(arguments))
        return ended.value.code, *capsys.readouterr()

    return run


def test_rerun_runs_every_trial_again_and_exits_as_run_does(api, everdict):
    first = api.run(an_eval("echo word0", minPassRate=0.9))
    code, printed, _ = everdict("rerun", first["id"], "--concurrency", "1", "--json")
    card = json.loads(printed)
    assert code == 1
    assert card["origin"]["retryOf"] == first["id"]
    assert card["spent"]["runs"] == 2
    assert card["orchestration"]["concurrency"] == 1
    with pytest.raises(BadRequest, match="oomAutoBoost needs containers"):
        everdict("rerun", first["id"], "--oom-auto-boost")


def test_logs_finds_a_run_by_its_case_and_keeps_the_streams_apart(api, everdict):
    card = api.run(an_eval(r"printf '\033[31m%s %s\n' {{task}} {{trial}}; echo aside >&2", trials=2))
    assert everdict("logs", card["id"], "--case", "c1", "--trial", "1") == (0, "word1 1\n", "aside\n")
    assert everdict("logs", card["caseRuns"][0]["runId"])[1] == "word0 0\n"
    with pytest.raises(BadRequest, match="--case"):
        everdict("logs", card["id"])
    with pytest.raises(NotFound, match="case 'c9'"):
        everdict("logs", card["id"], "--case", "c9")


def test_following_prints_each_line_once_and_ends_with_the_run(api, everdict, tmp_path, monkeypatch):
    agent = f"echo one; printf tw; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo o"
    card = api.post("/scorecards", an_eval(agent, 1))
    run_id = running_run(api.client, card["id"], "tw")
    monkeypatch.setattr(viewing, "sleep", lambda _: ((tmp_path / "go").touch(), api.settled(card["id"])))
    assert everdict("logs", run_id, "--follow")[:2] == (0, "one\ntwo\n")


@settings(max_examples=30)
@given(st.lists(st.integers(0, 9), min_size=1), st.integers(10, 20))
def test_overlapping_tails_add_up_to_the_log(growth, kept):
    lines, shown, printed = [], "", ""
    for more in growth:
        lines += [f"line {len(lines) + number}\n" for number in range(more)]
        tail = "".join(lines[-kept:])
        printed, shown = printed + viewing.unseen(shown, tail), tail
    assert printed == "".join(lines)


def test_lines_that_were_missed_are_marked():
    assert viewing.unseen("a\n", "z\n") == "[...]\nz\n"
