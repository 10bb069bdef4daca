import json
import os
import threading

import pytest

from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.harnesses import HarnessSpec
from everdict.schemas.model_specs import ModelSpec
from judges.prompts.assembly import preview
from judges.store import register_model
from runners.failures import Interrupted
from runners.harnesses.store import register_harness
from tests.judges.kit import CALLER, KEY, evidence, sealed, store_secret
from tests.support.services import until


def code(text, **more):
    return {"id": "q", "kind": "code", "code": f"import json, os, sys, time\n{text}"} | more


def printing(scores, **more):
    return code(f"print({json.dumps(scores)!r})", **more)


def agent(command, judge=None, **more):
    register_harness(CALLER, "critic", None, parse(HarnessSpec, {"command": command} | more))
    return {"id": "q", "kind": "harness", "harness": {"id": "critic"}, "rubric": "Is it right?"} | (judge or {})


def test_code_gets_the_previewed_context_in_another_process(runner, tmp_path):
    copy = tmp_path / "context"
    script = f"open({str(copy)!r}, 'w').write(open(sys.argv[1]).read())\n"
    judge = runner(code(script + "print(json.dumps({'pass': True, 'detail': os.getpid()}))"))
    run = evidence(expected="Paris", snapshot={"kind": "repo", "diff": "+x"}, traceEvidence={"custom": {"a": "b"}})
    [score] = judge.judge(run).scores
    assert score.metric == "judge:q"
    assert score.passed is True
    assert score.detail != os.getpid()
    assert copy.read_text() == preview(judge.sealed, run).context
    given = json.loads(copy.read_text())
    assert given["case"]["expected"] == "Paris"
    assert given["answer"] == "Paris"
    assert given["snapshot"]["diff"] == "+x"
    assert given["evidence"]["custom"] == {"a": "b"}


def test_node_runs_an_entrypoint_among_its_files(runner, needs):
    needs("node")
    files = {
        "main.js": "console.log(JSON.stringify(require('./lib/score.js')))",
        "lib/score.js": "exports.pass = false",
    }
    judge = runner({"id": "q", "kind": "code", "language": "node", "entrypoint": "main.js", "files": files})
    assert judge.judge(evidence()).scores[0].passed is False


def test_scores_land_in_the_judges_own_family_and_the_overall_one_decides(runner):
    scores = [{"metric": "judge:other", "value": 7}, {"graderId": "x", "metric": "judge", "value": 0.6}]
    judged = runner(printing(scores, passThreshold=0.7)).judge(evidence()).scores
    assert [(score.grader_id, score.metric, score.passed) for score in judged] == [
        ("judge:q", "judge:q", False),
        ("judge:q", "judge:q:other", None),
    ]


@pytest.mark.parametrize(
    ("judge", "reason"),
    [
        (printing([{"pass": True}, {"metric": "tests_pass", "pass": True}]), "contract_violation"),
        (printing({"metric": "judge:part", "pass": True}), "contract_violation"),
        (printing([{"pass": True}, {"pass": False}]), "contract_violation"),
        (printing({"value": 4}), "contract_violation"),
        (printing({"value": float("inf"), "pass": True}), "contract_violation"),
        (printing({"status": "unmeasured", "reason": "missing_evidence", "pass": True}), "missing_evidence"),
        (code("print('fine')"), "grader_error"),
        (code("print('{\"pass\": true}'); sys.exit(1)"), "grader_error"),
        (code("time.sleep(60)", timeoutSec=0.2), "grader_timeout"),
    ],
)
def test_code_that_breaks_its_contract_decides_nothing(runner, judge, reason):
    [score] = runner(judge).judge(evidence()).scores
    assert score.metric == "judge:q"
    assert score.reason == reason
    assert score.passed is None
    assert score.value is None


def test_code_gets_its_model_and_a_key_that_may_enter_a_sandbox(runner):
    names = "('EVERDICT_JUDGE_MODEL', 'EVERDICT_JUDGE_PROVIDER', 'OPENAI_API_KEY')"
    script = f"print(json.dumps({{'pass': True, 'detail': [os.environ[name] for name in {names}]}}))"
    judge = code(script, model="org/small", provider="openai")
    store_secret("OPENAI_API_KEY", sandbox=False)
    assert runner(judge).judge(evidence()).scores[0].reason == "missing_secret"
    store_secret("OPENAI_API_KEY", sandbox=True)
    judgment = runner(judge).judge(evidence())
    assert judgment.scores[0].detail == ["org/small", "openai", "***"]
    assert KEY not in judgment.to_json()


def test_stop_interrupts_a_sandbox(runner, tmp_path):
    started, stop = tmp_path / "started", threading.Event()
    threading.Thread(target=lambda: until(started.exists) and stop.set()).start()
    with pytest.raises(Interrupted):
        runner(code(f"open({str(started)!r}, 'w'); time.sleep(600)")).judge(evidence(), stop)


def test_an_agent_gets_the_previewed_prompt_and_its_registered_model(runner, tmp_path):
    store_secret("ANTHROPIC_API_KEY")
    register_model(CALLER, "big", "1", ModelSpec(model="claude-x"))
    event = json.dumps({"kind": "llm_call", "cost": {"inputTokens": 5, "usd": 0.25}})
    command = f"cp {{{{task_file}}}} {tmp_path}/prompt; echo '{event}' > everdict-trace.json; "
    command += """printf '{"pass": false, "reason": "%s %s"}' {{model}} "$ANTHROPIC_API_KEY" """
    judge = runner(agent(command, model="big", trace={"kind": "file"}))
    judgment = judge.judge(evidence())
    assert judgment.scores[0].passed is False
    assert judgment.scores[0].detail == "claude-x ***"
    assert judgment.usd == 0.25
    assert (tmp_path / "prompt").read_text() == preview(judge.sealed, evidence()).prompt


@pytest.mark.parametrize(
    ("command", "setup"),
    [("cat {{task_file}}", []), (""": {{task}}; echo '{"pass": true}'; exit 1""", []), ("echo {{task}}", ["false"])],
)
def test_an_agent_that_echoes_or_crashes_is_unmeasured(runner, command, setup):
    [score] = runner(agent(command, setup=setup)).judge(evidence('{"pass": true}')).scores
    assert score.status == "unmeasured"
    assert score.reason == "grader_error"


@pytest.mark.parametrize(
    ("command", "more", "cause"),
    [
        ("echo hello", {}, "never see the prompt"),
        ("echo {{task}} {{vars.x}}", {}, "vars.x"),
        ("echo {{task}}", {"network": {"mode": "none"}}, "cannot enforce"),
    ],
)
def test_an_agent_that_could_not_judge_is_refused(team, command, more, cause):
    with pytest.raises(BadRequest, match=cause):
        sealed(agent(command, **more))
