import pytest
import yaml

from everdict.client import load_eval
from everdict.errors import BadRequest


@pytest.fixture
def load(tmp_path):
    for name in ("cases.csv", "agent.py", "check.py", ".env", "lib/util.py", "lib/__pycache__/util.pyc", "tests/t.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)

    def load(text=None, **parts):
        document = {"dataset": {"file": "cases.csv"}, "harness": {"command": "true"}} | parts
        (tmp_path / "smoke.yaml").write_text(text or yaml.safe_dump(document))
        return load_eval(tmp_path / "smoke.yaml").body

    return load


@pytest.mark.parametrize("pattern", ["*", "**", "."])
def test_a_glob_never_hands_the_agent_answers_tests_or_hidden_files(load, pattern):
    graders = [
        {"id": "tests-pass", "config": {"cmd": "true", "files": ["tests"]}},
        {"id": "script", "config": {"entrypoint": "check.py"}},
    ]
    body = load(harness={"command": "true", "files": [pattern]}, graders=graders)
    assert sorted(file.path for file in body.harness.files) == ["agent.py", "lib/util.py"]
    assert [grader.config["files"] for grader in body.graders] == [
        {"tests/t.py": "tests/t.py"},
        {"check.py": "check.py"},
    ]
    assert body.harness.id == "smoke"


def test_values_stay_as_typed(load):
    body = load(
        "dataset: {id: d, version: 1.10}\nharness: {command: x, env: {A: no, B: 007, C: true}, params: {t: 0.70}}"
    )
    assert body.dataset.version == "1.10"
    assert body.harness.env == {"A": "no", "B": "007", "C": "true"}
    assert body.harness.params == {"t": "0.70"}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"harness": {"command": "python3 ./agent.py {{task}}"}}, "names agent.py, which is beside the eval file"),
        ({"harness": {"command": "python3 -m agent"}}, "names agent.py"),
        ({"harness": {"command": "run --config=lib/util.py"}}, "names lib/util.py"),
        ({"graders": [{"id": "tests-pass", "config": {"cmd": "python3 check.py"}}]}, "Add it to its config.files"),
        ({"harness": {"command": "true", "files": ["agnet.py"]}}, "Did you mean 'agent.py'"),
        ({"harness": {"command": "true", "files": ["*.js"]}}, "matches no file"),
        ({"harness": {"command": "true", "files": ["../x"]}}, "outside the eval file's folder"),
        ({"dataset": {"file": "case.csv"}}, "Did you mean 'cases.csv'"),
        ({"dataset": "cases.csv"}, "dataset: should be a mapping"),
        ({"grader": []}, "Did you mean 'graders'"),
        ({"text": "harness:\n  command: {{task}} x\n"}, "line 2: not valid YAML.*Put quotes"),
        ({"text": "- 1"}, "must be a mapping"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(load, parts, message):
    with pytest.raises(BadRequest, match=f"smoke.yaml.*{message}"):
        load(**parts)


def test_a_file_that_the_command_writes_is_not_a_missing_one(load):
    assert load(harness={"command": "echo x > agent.py; python3 agent.py {{root}}/check.py"}).root
