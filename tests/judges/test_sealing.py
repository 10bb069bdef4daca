import pytest

from everdict.errors import BadRequest, EverdictError, Forbidden, NotFound
from everdict.models import Entry
from everdict.registry import entries
from everdict.schemas.base import Shape, parse
from everdict.schemas.harnesses import SecretRef
from everdict.schemas.judges import JudgeChoice, RubricSpec, SealedJudge
from everdict.schemas.model_specs import ModelRef, ModelSpec
from everdict.schemas.registry import Ref
from judges import store
from judges.prompts.assembly import preview
from judges.sealing import drift, seal_judge
from judges.store import api_key, seal_model
from tests.judges.kit import CALLER, KEY, UNCALLED, a_judge, evidence, sealed, store_secret

pytestmark = pytest.mark.usefixtures("team")


class Eval(Shape):
    judge: JudgeChoice


def seal(choice):
    return seal_judge(CALLER, parse(Eval, {"judge": choice}).judge)


def test_an_inline_judge_gets_its_version_from_its_content():
    first, again, other = seal(a_judge()), seal(a_judge(inputs=["trace"])), seal(a_judge(rubric="Is it kind?"))
    assert first.digest == again.digest == seal({"id": "q", "version": first.version}).digest != other.digest
    assert first.digest == sealed(a_judge()).digest
    assert first.model_key == other.model_key
    assert Entry.objects.count() == 2


def test_a_seal_holds_when_latest_moves_and_says_what_drifted():
    store.register_rubric(CALLER, "r", "1.0.0", RubricSpec(text="OLD"))
    store.register_model(CALLER, "m", "1.0.0", parse(ModelSpec, UNCALLED))
    before = seal(a_judge("m", rubric={"id": "r"}))
    stored = SealedJudge.model_validate_json(before.to_json())
    assert stored.digest == before.digest
    assert {facet.status for facet in drift("team", stored)} == {"match"}

    store.register_rubric(CALLER, "r", "2.0.0", RubricSpec(text="NEW"))
    after = seal(a_judge("m", rubric={"id": "r"}))
    assert after.version == stored.version
    assert after.digest != stored.digest
    entries.delete_version("team", store.MODEL, Ref(id="m"))
    assert "OLD" in preview(stored, evidence()).prompt
    assert {facet.facet: facet.status for facet in drift("team", stored)} == {
        "judge:q": "match",
        "judge:q:rubric": "drifted",
        "judge:q:model": "missing",
    }


def test_the_judges_own_criteria_win_over_its_rubrics():
    store.register_rubric(CALLER, "theirs", "1.0.0", RubricSpec(criteria=[{"id": "a", "description": "THEIRS"}]))
    rubric = {"id": "theirs"}
    assert "THEIRS" in preview(seal(a_judge(rubric=rubric)), evidence()).prompt
    prompt = preview(seal(a_judge(rubric=rubric, criteria=[{"id": "b", "description": "OURS"}])), evidence()).prompt
    assert "OURS" in prompt
    assert "THEIRS" not in prompt


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"id": "nobody"}, "no judge 'nobody'"),
        (a_judge(id="a:b"), "no colon"),
        (a_judge(rubrik="x"), "Did you mean 'rubric'"),
        (a_judge(rubric=None), "say what to judge by"),
        (a_judge(rubric=" "), "must not be empty"),
        (a_judge(rubric={"id": "gone"}), "no rubric 'gone'"),
        (a_judge(None), "needs 'model'"),
        (a_judge({"ref": "gone"}), "no model 'gone'"),
        (a_judge("claude-x"), "In the judge 'q': The secret ANTHROPIC_API_KEY is not set"),
        (a_judge(UNCALLED | {"baseUrl": "localhost:1"}), "starts with http"),
        (a_judge(UNCALLED | {"baseUrl": "http://a:b@localhost"}), "apiKeySecret"),
        (a_judge(UNCALLED | {"apiKey": "x"}), "Did you mean 'apiKeySecret'"),
        (a_judge(provider="anthropic"), "its model says openai"),
        (a_judge(code="print(1)"), "a model judge takes no 'code'"),
        (a_judge(promptTemplate="{trace}"), "must contain {verdict_instruction}"),
        (a_judge(promptTemplate="{task} {verdict_instruction}"), "nothing that the agent did"),
        (a_judge(criteria=[{"id": "a", "description": "A"}] * 2), "given twice"),
        (a_judge(requires=[{"kind": "span"}]), "needs a 'name'"),
        ({"id": "q", "kind": "code"}, "either 'code' or 'entrypoint'"),
    ],
)
def test_a_judge_that_could_not_run_is_refused_by_cause(choice, cause):
    with pytest.raises(EverdictError, match=cause):
        seal(choice)


def test_a_key_goes_only_to_an_origin_that_it_lists():
    store_secret("K", origins=["https://Models.example:443"])
    assert KEY not in seal(a_judge(UNCALLED | {"baseUrl": "https://models.example/v1", "apiKeySecret": "K"})).to_json()
    for url in ("http://models.example", "https://models.example:8443", "https://models.example.other.example"):
        with pytest.raises(Forbidden, match="may not be sent to"):
            seal(a_judge(UNCALLED | {"baseUrl": url, "apiKeySecret": "K"}))
    store_secret("OPENAI_API_KEY", origins=["https://api.openai.com"])
    assert api_key("team", parse(ModelSpec, UNCALLED)) is None
    assert api_key("team", ModelSpec(provider="openai", model="x")) == KEY
    for url, key in {"https://API.openai.com:443/v1": KEY, "http://api.openai.com/v1": None}.items():
        assert api_key("team", parse(ModelSpec, UNCALLED | {"baseUrl": url})) == key


def test_only_embedded_does_a_key_come_from_the_environment(settings, monkeypatch):
    monkeypatch.setenv("K", f"{KEY}\n")
    spec = parse(ModelSpec, UNCALLED | {"apiKeySecret": "K"})
    with pytest.raises(BadRequest, match="not set"):
        api_key("team", spec)
    settings.SECRETS_FROM_ENVIRONMENT = True
    assert api_key("team", spec) == KEY


def test_a_registered_model_brings_its_environment_and_a_raw_name_none():
    store.register_model(CALLER, "m", "1", parse(ModelSpec, UNCALLED | {"apiKeySecret": "K"}))
    assert seal_model("team", parse(ModelRef, {"id": "m", "env": {"model": "LLM"}})).env == {
        "LLM": "mock",
        "OPENAI_BASE_URL": UNCALLED["baseUrl"],
        "OPENAI_API_KEY": SecretRef(secret_ref="K"),
    }
    raw = seal_model("team", "org/name")
    assert raw.ref is None
    assert raw.env == {}
    assert raw.spec.model == "org/name"
    with pytest.raises(NotFound):
        seal_model("others", ModelRef(ref="m"))
