import pytest
import yaml

from everdict.client import load_eval
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.matrix_axes import combinations
from everdict.schemas.schedules import ScheduleSpec
from everdict.schemas.submissions import Submission
from tests.support.evals import an_eval


def variants(document):
    """As the server reads them, after the client has."""
    sent = parse(Submission, document).to_json()
    body = Submission.model_validate_json(sent)
    return {variant.name: variant for variant in combinations(body.harness, body.matrix)}


def test_each_combination_replaces_the_harnesss_own_values():
    harness = {"model": "old", "params": {"style": "old", "kept": "yes"}}
    found = variants(an_eval(harness=harness, matrix={"model": ["a", "b"], "params": {"style": ["x", 0.5]}}))
    assert list(found) == ["model=a, style=x", "model=a, style=0.5", "model=b, style=x", "model=b, style=0.5"]
    last = found["model=b, style=0.5"]
    assert last.values == {"model": "b", "params.style": "0.5"}
    assert last.harness.model_dump(include={"model", "params"}) == {
        "model": "b",
        "params": {"style": "0.5", "kept": "yes"},
    }


def test_a_pin_does_not_win_over_the_matrix():
    found = variants(an_eval(harness={"pins": {"model": "pinned", "image": "img"}}, matrix={"model": ["a"]}))
    assert found["model=a"].harness.pins.model_dump(exclude_none=True) == {"model": "a", "image": "img"}


def test_long_values_get_names_that_differ_or_their_own_labels():
    prompts = [f"{'a' * 100}{middle}{'z' * 100}" for middle in "xy"]
    assert [name[-2:] for name in variants(an_eval(matrix={"params.p": prompts}))] == ["#1", "#2"]
    labelled = variants(an_eval(matrix={"params.p": dict(zip(("terse", "kind"), prompts, strict=True))}))
    assert {name: variant.values for name, variant in labelled.items()} == {
        "p=terse": {"params.p": prompts[0]},
        "p=kind": {"params.p": prompts[1]},
    }


def test_whole_harnesses_share_the_evals_settings_and_none_of_each_others():
    listed = [{"id": "new", "command": "new", "model": "m", "env": {"B": "2"}}, {"id": "old", "command": "old"}, "kept"]
    found = variants(an_eval() | {"harness": {"env": {"A": "1"}}, "matrix": {"harness": listed}})
    assert {name: variant.harness.model_dump(exclude_defaults=True) for name, variant in found.items()} == {
        "harness=new": {"id": "new", "command": "new", "model": "m", "env": {"A": "1", "B": "2"}},
        "harness=old": {"id": "old", "command": "old", "env": {"A": "1"}},
        "harness=kept": {"id": "kept"},
    }


def test_each_harness_of_a_file_gets_its_own_files_and_a_name(tmp_path):
    listed = [{"command": f"sh {name}.sh", "files": [f"{name}.sh"]} for name in "ab"]
    for name in "ab":
        (tmp_path / f"{name}.sh").write_text(f"echo {name}")
    (tmp_path / "eval.yaml").write_text(yaml.safe_dump({"dataset": {"id": "d"}, "matrix": {"harness": listed}}))
    found = variants(load_eval(tmp_path / "eval.yaml").body.model_dump())
    assert {name: [file.path for file in variant.harness.files] for name, variant in found.items()} == {
        "harness=sh a.sh": ["a.sh"],
        "harness=sh b.sh": ["b.sh"],
    }
    assert {variant.harness.id for variant in found.values()} == {"eval"}


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ({}, "it varies nothing"),
        ({"model": []}, "'model' has no values"),
        ({"model": "a"}, r"matrix.model: should be a list"),
        ({"models": ["a"]}, "'models' cannot vary"),
        ({"params": {"style": ["a"]}, "params.style": ["b"]}, "given twice"),
        ({"style": ["a"]}, "'params.NAME'"),
        ({"model": ["a", "a"]}, "the same value twice"),
        ({"model": ["a", None]}, r"matrix.model\[1\]"),
        ({"model": [{"provider": "openai", "model": "m"}]}, "must be text or numbers"),
        ({"harness": {"command": "x"}}, "a list of whole harnesses"),
        ({"harness": [{"command": "x", "comand": "y"}]}, "Unknown key"),
        ({"model": list(range(11)), "params.a": list(range(10))}, "110 combinations"),
    ],
)
def test_a_matrix_that_cannot_be_meant_is_refused_with_its_cause(matrix, message):
    with pytest.raises(BadRequest, match=message):
        parse(Submission, an_eval(matrix=matrix))


def test_a_schedule_refuses_a_matrix():
    with pytest.raises(BadRequest, match="takes no 'matrix'"):
        parse(ScheduleSpec, {"name": "n", "cron": "0 0 * * *", "runTemplate": an_eval(matrix={"model": ["a"]})})


@pytest.mark.parametrize("harnesses", [{}, {"harness": [{"python": "a:b"}, {"python": "a:c"}]}])
def test_a_python_agent_is_told_which_values_are_not_text(harnesses):
    matrix = {"params.rerank": {"on": True, "off": False}, "params": {"k": [3, "all"], "order": ["1", "2"]}}
    document = an_eval(matrix=matrix | harnesses) | {"harness": {"python": "a:b", "params": {"seed": 7}}}
    assert {tuple(variant.harness.json_params) for variant in variants(document).values()} == {("k", "rerank", "seed")}
