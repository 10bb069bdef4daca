"""Users' text is never obeyed by a terminal, a CI runner or a Markdown page."""

import errno
import json
import logging
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.cli import commands, main
from everdict.cli.exits import outcome_of
from everdict.cli.markdown import write_markdown
from everdict.core.terminal import PlainLines, say, say_data, say_table, warn
from everdict.core.text import json_for_a_log, without_controls, without_log_commands
from tests.support.evals import an_eval

HOSTILE = "a\x1b[2J\x1b]0;title\x07b\u202ec\n  ::error::forged\r::stop-commands::x\nsee ##[error]forged"
PIECES = [":", "::", "error", " ", "\n", "\r", "\u200b", "\x1b[0m", "\x1b", "#", "##", "[", "]", "\u202e", "\x9b", "\\"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def obeyed(printed):
    """The lines that GitHub's runner would parse as a command, or that hold a control character."""
    lines = printed.replace("\u200b", "").split("\n")
    return [line for line in lines if re.search(r"^\s*::.*::|##\[|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]", line)]


@given(texts)
def test_no_text_is_obeyed(text):
    assert obeyed(without_log_commands(without_controls(text))) == []


@given(texts)
def test_json_keeps_its_value_and_is_not_obeyed(text):
    printed = json_for_a_log(json.dumps({"answer": text}, ensure_ascii=False))
    assert json.loads(printed) == {"answer": text}
    assert obeyed(printed) == []


@pytest.mark.parametrize(
    "text", ["std::vector::at", "::1 localhost", "## Heading [1]", "答案:答案:a::b", "👩\u200d💻\tשלום"]
)
def test_ordinary_text_is_printed_as_it_is(text, capsys):
    say(text)
    assert capsys.readouterr().out == f"{text}\n"


def test_both_streams_and_the_log_are_guarded(capsys):
    say(":", (":error::made of two spans", "bold"))
    say_table([["", HOSTILE]], indent="  ")
    warn(HOSTILE)
    printed = capsys.readouterr()
    logged = PlainLines().format(logging.makeLogRecord({"msg": HOSTILE}))
    assert obeyed(printed.out + printed.err + logged) == []
    assert printed.err.startswith("abc\n  : :error::forged")


def test_data_is_exact_unless_it_goes_to_a_ci_log(shell):
    shell.write("eval.yaml", an_eval("echo {{task}}", [{"id": "c", "task": HOSTILE, "expected": "no"}]))
    card = shell.json("run", "eval.yaml")["id"]
    assert "\n  ::error::forged" in shell.run("export", card).stdout
    assert obeyed(shell.run("export", card, GITHUB_ACTIONS="true").stdout) == []


def test_data_that_a_ci_job_sends_to_a_file_is_exact(capfdbinary, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    say_data([HOSTILE.encode()])
    assert capfdbinary.readouterr().out == HOSTILE.encode()


def test_the_markdown_summary_holds_no_control_character(api, tmp_path):
    body = an_eval("echo {{task}}", [{"id": "c\u202ex", "task": HOSTILE, "expected": "no"}])
    card = api.client.scorecard(api.run(body)["id"])
    write_markdown(tmp_path / "summary.md", api.client, card, outcome_of(card))
    summary = (tmp_path / "summary.md").read_text()
    assert "| abc ::error::forged" in summary
    assert obeyed(summary) == []


def test_the_markdown_summary_advises_what_a_reviewer_can_run(api, tmp_path, monkeypatch):
    def summary_of(card):
        write_markdown(tmp_path / "summary.md", api.client, card, outcome_of(card))
        return (tmp_path / "summary.md").read_text()

    cases = [{"id": "login", "task": "yes", "expected": "yes"}]
    baseline = api.run(an_eval("echo {{task}}", cases, trials=8))
    origin = {"evalFile": "evals/shop.yaml"}
    candidate = api.run(an_eval("echo no", cases, gate={"baseline": baseline["id"]}, origin=origin))
    card = api.client.scorecard(candidate["id"])
    assert "run `everdict run evals/shop.yaml --case login --trials 8`." in summary_of(card)
    assert "everdict results" not in summary_of(card)
    monkeypatch.setenv("EVERDICT_URL", "https://everdict.example.com")
    assert f"`everdict results {card.id}`" in summary_of(card)


def test_a_reader_that_stops_early_is_not_taken_for_a_regression(monkeypatch):
    def closed(*spans):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr(commands, "say", closed)
    monkeypatch.setattr(sys, "argv", ["everdict", "--version"])
    # Typer replaces both streams, and this puts them back afterwards.
    monkeypatch.setattr(sys, "stdout", sys.stdout)
    monkeypatch.setattr(sys, "stderr", sys.stderr)
    with pytest.raises(BrokenPipeError):
        main._run()
