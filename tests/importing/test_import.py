"""What an import writes, lists and refuses."""

import copy
import json
import shutil

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from everdict.client import load_eval
from everdict.errors import BadRequest, Conflict
from everdict.importing.patterns import as_javascript_reads
from everdict.importing.promptfoo import import_config
from judges.graders.patterns import last_match
from tests.docs.kit import ROOT
from tests.support import promptfoo
from tests.support.evals import an_eval
from tests.support.mock_model import PASS, MockModel

HOLDS = {"type": "contains", "value": "hello"}
BASE = {"prompts": ["{{word}}"], "providers": ["echo"], "tests": [{"vars": {"word": "hello"}, "assert": [HOLDS]}]}


@pytest.fixture
def imported(tmp_path):
    def write(**config):
        (tmp_path / "promptfooconfig.yaml").write_text(yaml.safe_dump(BASE | config))
        return import_config(tmp_path / "promptfooconfig.yaml")

    return write


def outcomes(api, path):
    card = api.settled(api.client.submit(load_eval(path)).id)
    return {result["caseId"]: result["outcome"] for result in card["scorecard"]["results"]}


def test_a_case_that_lost_any_part_is_listed_and_cannot_pass(api, imported, tmp_path):
    lost = {
        "unknown-type": {"assert": [HOLDS, {"type": "moderation"}]},
        "unknown-key": {"assert": [HOLDS | {"normalizeUnicode": True}]},
        "no-type": {"assert": [HOLDS, {"$ref": "#/nowhere"}]},
        "bad-pattern": {"assert": [{"type": "not-regex", "value": "("}]},
        "remote-schema": {"assert": [{"type": "not-is-json", "value": {"$ref": "https://schemas.invalid/a.json"}}]},
        "negated-judge": {"assert": [HOLDS, {"type": "not-llm-rubric", "value": "Is rude"}]},
        "weighted-judge": {"threshold": 0.5, "assert": [HOLDS, {"type": "llm-rubric", "value": "Is kind"}]},
        "other-context": {"assert": [{"type": "javascript", "value": "output !== context.prompt"}]},
        "transform": {"assert": [{"type": "not-is-json", "transform": "output.slice(1)"}]},
        "secret": {"assert": [{"type": "not-contains", "value": "{{env.PASSWORD}}"}]},
        "own-provider": {"provider": "openai:other", "assert": [HOLDS]},
        "computed-variable": {"vars": {"more": "file://load.py"}, "assert": [HOLDS]},
    }
    tests = [{"description": name} | test for name, test in (lost | {"whole": {"assert": [HOLDS]}}).items()]
    report = imported(tests=[*tests, "file://generate.py:tests"], defaultTest={"vars": {"word": "hello"}})
    held = [*lost, "missing-tests"]
    assert {case_id for note in report.left_out for case_id in note.case_ids} == set(held)
    assert outcomes(api, tmp_path / "eval.yaml") == dict.fromkeys(held, "unmeasured") | {"whole": "passed"}


def test_what_python_would_take_as_a_match_fails_as_in_promptfoo(api, imported, tmp_path):
    tests = [
        {"vars": {"word": '{"zip": 1}'}, "assert": [{"type": "equals", "value": {"zip": "1"}}]},
        {"vars": {"word": "é"}, "assert": [{"type": "regex", "value": r"^\w+$"}]},
        {"vars": {"word": "e"}, "assert": [{"type": "regex", "value": r"^\w+$"}]},
    ]
    imported(tests=tests)
    assert outcomes(api, tmp_path / "eval.yaml") == {"test-1": "failed", "test-2": "failed", "test-3": "passed"}


def test_with_no_provider_left_nothing_passes(api, imported, tmp_path):
    report = imported(providers=["bedrock:some-model"])
    assert [note.what for note in report.left_out] == ["The provider bedrock:some-model", "The agent"]
    assert outcomes(api, tmp_path / "eval.yaml") == {"test-1": "error"}


def test_no_key_is_copied_or_printed(imported, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush-1")
    headers = {"Authorization": "Bearer hush-2", "X-Api-Key": "{{ env.TOKEN }}", "X-Other": "a {{env.TOKEN}}"}
    providers = [
        {"id": "openai:gpt-4.1", "config": {"apiKey": "hush-3"}},
        {"id": "https://agent.invalid/ask", "config": {"headers": headers, "body": {"q": "{{prompt}}"}}},
        {"id": "https://agent.invalid/ask?key={{env.TOKEN}}", "config": {"body": {"q": "{{prompt}}"}}},
    ]
    report = imported(providers=providers, env={"OPENAI_API_KEY": "hush-4"})
    assert "hush" not in report.to_json() + "".join(path.read_text() for path in tmp_path.glob("eval*"))
    assert len(load_eval(tmp_path / "eval.yaml").body.matrix["harness"]) == 2


def test_prompts_and_models_are_each_written_once(imported, tmp_path):
    prompts = [{"raw": "Say {{ word }}", "label": "plain"}, {"raw": "Shout {{word}}", "label": "loud"}]
    imported(prompts=prompts, providers=["openai:a", "openai:chat:b"])
    assert yaml.safe_load((tmp_path / "eval.yaml").read_text())["matrix"] == {
        "model": ["a", "b"],
        "params.prompt": {"plain": "Say {{vars.word}}", "loud": "Shout {{vars.word}}"},
    }


@pytest.mark.parametrize(
    "template",
    [
        "{{ word.__class__.__mro__[1].__subclasses__() }}",
        "{{ word['__class__'] }}",
        "{{ word | attr('format') }}",
        "{{ '{0.__class__}'.format(word) }}",
        "{{ range.__globals__ }}",
        "{{ cycler.__init__.__globals__.os.getcwd() }}",
        "{% for letter in word %}{{ loop._undefined }}{% endfor %}",
        "{% include 'promptfooconfig.yaml' %}",
        "{{ word.ljust(9999999999) }}",
        "{{ word * 9999999999 }}",
        "{{ 9 ** (9 ** 99) }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}" + "long " * 999 + "{% endfor %}{% endfor %}",
    ],
    ids=lambda template: template[:40],
)
def test_a_template_runs_no_code(imported, template):
    assert "cannot be rendered" in imported(prompts=[template]).left_out[0].why


def test_a_template_may_loop_split_and_count(imported, tmp_path):
    imported(prompts=["{% for part in word.split('e') %}{{ loop.index * 2 }}={{ part | upper }} {% endfor %}"])
    assert "2=H 4=LLO" in (tmp_path / "eval-cases.yaml").read_text()


def test_an_earlier_eval_is_not_overwritten(imported, tmp_path):
    (tmp_path / "eval.yaml").write_text("mine")
    with pytest.raises(Conflict, match="would be overwritten"):
        imported()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["eval.yaml", "promptfooconfig.yaml"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_csv_keeps_its_assertions_with_any_separator(imported, tmp_path, separator):
    (tmp_path / "tests.csv").write_text(f"word{separator}__expected\r\n \r\nhello{separator}contains: he\r\n")
    imported(tests="tests.csv")
    assert load_eval(tmp_path / "eval.yaml").body.graders[0].config == {"type": "contains", "value": "he"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("word,_expected\na,b", "must start with __expected"),
        ("word,__expected,__expected\na,b,c", "twice"),
        ("word,__expected\na,contains-all: b,c", "line 2: this row has 3 cells"),
        ("word,__expected\n", "has no tests"),
    ],
)
def test_a_csv_that_would_lose_an_assertion_is_refused(imported, tmp_path, text, cause):
    (tmp_path / "tests.csv").write_text(text)
    with pytest.raises(BadRequest, match=cause):
        imported(tests="tests.csv")


def _paths(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [one for key, item in items for one in [(*path, key), *_paths(item, (*path, key))]]


ODD = [None, 0, True, "", "{{", "file://gone.txt", [], [None], [[1]], {}, {"a": {}}, {"$ref": "#/tests"}]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(["chat", "http", "refusals-and-tools", "rubrics", "scenarios", "weights"]), st.data())
def test_a_broken_config_is_refused_or_imported_and_never_crashes(tmp_path_factory, name, data):
    config = yaml.load((promptfoo.CONFIGS / name / "promptfooconfig.yaml").read_text(), yaml.CSafeLoader)
    *steps, last = data.draw(st.sampled_from(_paths(config)))
    parent = config
    for step in steps:
        parent = parent[step]
    parent[last] = copy.deepcopy(data.draw(st.sampled_from(ODD)))
    folder = shutil.copytree(promptfoo.CONFIGS / name, tmp_path_factory.mktemp("broken") / name)
    (folder / "broken.json").write_text(json.dumps(config))
    try:
        report = import_config(folder / "broken.json")
    except BadRequest:
        assert not (folder / "eval.yaml").exists()
    else:
        assert load_eval(report.files[0]).body.harness


def test_a_param_is_a_template_that_is_filled_once(api):
    rows = [{"task": "{{vars.tone}}", "tone": "dry", "expected": "dry: {{vars.tone}}"}]
    body = an_eval("echo {{prompt}}", rows, harness={"params": {"prompt": "{{vars.tone}}: {{task}}"}})
    assert api.only_result(body)["outcome"] == "passed"
    body["harness"]["params"]["prompt"] = "{{vars.mood}}"
    with pytest.raises(BadRequest, match="no column 'mood'"):
        api.run(body)


def test_a_chat_endpoint_is_sent_its_prompt_in_place_of_the_task(api):
    with MockModel("word0") as model:
        harness = {"kind": "service", "url": model.origin, "model": "m", "params": {"prompt": "Repeat: {{task}}"}}
        api.run(an_eval(rows=1) | {"harness": harness})
    assert model.requests[0].body["messages"] == [{"role": "user", "content": "Repeat: word0"}]


def test_the_command_line_imports_and_says_what_is_missing(shell):
    tests = [{"vars": {"word": "hello"}, "assert": [HOLDS, {"type": "is-sql"}]}]
    (shell.folder / "promptfooconfig.yaml").write_text(yaml.safe_dump(BASE | {"tests": tests}))
    printed = shell.run("import", "promptfooconfig.yaml").stdout
    assert "Not carried over\n  The assertion is-sql (test-1)" in printed
    assert "everdict run eval.yaml" in printed


def test_the_rag_example_passes(api):
    assert set(outcomes(api, ROOT / "examples/rag/eval.yaml").values()) == {"passed"}


@pytest.fixture
def model(monkeypatch):
    with MockModel(lambda request: PASS if request.body["model"] == "judge" else "Said.") as model:
        for name, value in promptfoo.environment(model.origin).items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.mark.parametrize("provider", ["openai:gpt-4o-mini", "anthropic:messages:claude-haiku-4-5"])
def test_the_assertions_of_a_rag_config_all_give_a_verdict(api, imported, model, tmp_path, provider):
    kinds = ["answer-relevance", "context-faithfulness", "context-relevance", "context-recall", "g-eval"]
    assertions = [{"type": kind, "value": "It is free."} for kind in kinds] + [{"type": "cost", "threshold": 0.1}]
    default = {"options": {"provider": "openai:judge"}, "assert": assertions}
    tests = [{"vars": {"word": "Cost?", "context": "Shipping is free."}}]
    assert imported(providers=[provider], defaultTest=default, tests=tests).left_out == []
    document = yaml.safe_load((tmp_path / "eval.yaml").read_text())
    document["prices"] = {document["harness"]["model"]: {"input": 1, "output": 1}}
    (tmp_path / "eval.yaml").write_text(yaml.safe_dump(document))
    assert outcomes(api, tmp_path / "eval.yaml") == {"test-1": "passed"}
    assert sum("Shipping is free." in json.dumps(request.body) for request in model.requests) == 3


@pytest.mark.parametrize(
    ("prompt", "messages"),
    [
        ("Tell a joke.", [{"role": "user", "content": "Tell a joke."}]),
        ("{{ history | dump }}", [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]),
    ],
)
def test_a_prompt_with_no_variable_or_of_whole_messages_reaches_the_model(
    api, imported, model, tmp_path, prompt, messages
):
    imported(prompts=[prompt], providers=["openai:m"], tests=[{"vars": {"history": messages}}])
    assert outcomes(api, tmp_path / "eval.yaml") == {"test-1": "passed"}
    assert model.requests[0].body["messages"] == messages


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        (r"^\d$", "٣", False),
        (r"\d\skm\b", "5\u202fkmé", True),
        (r"^[\w\s]+$", "a\xa0b", True),
        (r"^[\w\s]+$", "é b", False),
        (r"^[^\d]\S\\d$", "٣é\\d", True),
    ],
)
def test_a_pattern_has_javascripts_digits_letters_and_spaces(pattern, text, matches):
    assert (last_match(as_javascript_reads(pattern), text) is not None) is matches
