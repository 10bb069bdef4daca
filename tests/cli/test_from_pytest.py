"""`assert_passes` as a user's own pytest calls it, and its rules in process."""

import re
import subprocess
import sys
from contextlib import nullcontext

import pytest
import yaml

from everdict import testing
from everdict.errors import BadRequest, NoBaseline
from tests.matrix.kit import SKILLED, a_matrix
from tests.support.evals import an_eval

USERS_TESTS = """
from everdict.testing import assert_passes

def test_every_case():
    assert_passes("eval.yaml")

def test_a_missing_file():
    assert_passes("absent.yaml")
"""


def test_a_failing_eval_fails_the_users_test_with_the_summary(shell):
    shell.write("eval.yaml", an_eval("echo word0"))
    shell.write("test_agent.py", USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:django", "-p", "no:hypothesispytest"]
    done = subprocess.run(command, cwd=shell.folder, env=shell.env, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "AssertionError: eval.yaml: The pass rate is under the minimum of 100%." in done.stdout
    assert "50.0% (1 of 2)" in done.stdout
    assert "Cannot read absent.yaml" in done.stdout
    assert re.findall(r"everdict/\S+\.py", done.stdout) == []


@pytest.fixture
def check(api, tmp_path, monkeypatch):
    monkeypatch.setattr(testing, "connect", lambda: nullcontext(api.client))

    def run(document, **keys):
        (tmp_path / "eval.yaml").write_text(yaml.safe_dump(document))
        return testing.assert_passes(tmp_path / "eval.yaml", **keys)

    return run


def test_a_minimum_lowers_the_bar_and_missing_evidence_never_passes(check):
    assert check(an_eval("echo word0"), min_pass_rate=0.5).headline_pass_rate == 0.5
    with pytest.raises(AssertionError, match="2 of 2 trials ended in an error"):
        check(an_eval("exit 75"), minPassRate=0, retries=0)
    with pytest.raises(BadRequest, match="Nothing in this eval can pass or fail"):
        check(an_eval(graders=[]))
    with pytest.raises(BadRequest, match="Did you mean 'trials'"):
        check(an_eval(), trails=2)
    with pytest.raises(AssertionError, match=r"(?s)model=1: The pass rate is under.*AGAINST THE BEST"):
        check(a_matrix([1, 2], 2))


def test_a_gate_tolerates_old_failures_and_blocks_new_ones(api, check):
    def agent(skill):
        return an_eval(SKILLED, 9, harness={"model": skill}, gate={"confirm": False})

    with pytest.raises(NoBaseline):
        check(agent(8), baseline="latest")
    api.client.set_baseline(api.run(agent(8) | {"gate": None})["id"])
    assert check(agent(8), baseline="latest").decision.decision == "pass"
    with pytest.raises(AssertionError, match="Gate: BLOCKED"):
        check(agent(0), baseline="latest")
