import pytest

from everdict.errors import BadRequest, Conflict, NotFound
from everdict.schemas.base import parse
from everdict.schemas.submissions import Submission
from everdict.wording.matrices import variant_rows
from scorecards.models import Matrix, Scorecard, Slot
from scorecards.queue import slots
from tests.execution.test_recovery import together
from tests.matrix.kit import SKILLED, a_matrix, finished
from tests.support.evals import an_eval, held_at, starts
from tests.support.mock_model import MockModel, a_judge
from tests.support.services import until


def test_the_variants_are_compared_by_quality_and_cost_and_case_by_case(api, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    skill = {"weak": 2, "good": 11, "wasteful": 11, "best": 12}

    def reply(request):
        return request.prompt if int(request.prompt.removeprefix("word")) < skill[request.body["model"]] else "wrong"

    prices = {name: {"input": usd, "output": 0} for name, usd in zip(skill, (1, 10, 200, 100), strict=True)}
    with MockModel(reply) as model:
        harness = {"id": "chat", "kind": "service", "url": f"{model.origin}/v1/chat/completions"}
        matrix = finished(api, a_matrix(list(skill), 12, prices=prices) | {"harness": harness})
    assert {row.variant.name: [row.rate, row.from_best, row.cost] for row in variant_rows(matrix)} == {
        "model=best": ["100.0%", "best", "$0.0100"],
        "model=good": ["91.7%", "-8.3 points, could be chance", "$0.00100"],
        "model=wasteful": ["91.7%", "-8.3 points, could be chance", "$0.0200"],
        "model=weak": ["16.7%", "-83.3 points, worse", "$0.000100"],
    }
    assert [variant.values["model"] for variant in matrix.variants if variant.frontier] == ["weak", "good", "best"]
    assert matrix.outcome.result == "pass"

    differing = list(api.client.matrix_cases(matrix.id))
    assert [case.case_id for case in differing] == [f"c{number}" for number in range(2, 12)]
    assert [cell.answer for cell in differing[-1].cells] == ["wrong", "wrong", "wrong", "word11"]
    page = api.get(f"/matrices/{matrix.id}/cases", show="all", limit=5, cursor="10")
    assert [case["task"] for case in page["items"]] == ["word10", "word11"]


def test_a_variant_that_could_not_run_hides_no_difference_between_the_others(api):
    command = f"[ {{{{model}}}} = 0 ] && exit 75; {SKILLED}"
    matrix = finished(api, a_matrix([0, 2, 3], command=command, retries=0))
    assert [case.case_id for case in api.client.matrix_cases(matrix.id)] == ["c2"]


def test_a_registered_harness_varies_by_pins(api):
    api.post(
        "/harnesses",
        {"id": "kept", "version": "1", "command": "echo {{word}}{{n}}", "params": {"word": "word", "n": "9"}},
    )
    matrix = finished(api, an_eval(matrix={"params.n": [0, 7]}) | {"harness": {"id": "kept"}})
    assert {variant.name: variant.standing.score for variant in matrix.variants} == {"n=0": 0.5, "n=7": 0}
    assert {check.status for check in api.client.verify(matrix.variants[0].scorecard.id).checks} == {"match"}


def test_one_refused_variant_stores_none(idle_api):
    listed = [{"id": "a", "command": "echo {{style}}"}, {"id": "b", "command": "echo"}]
    with pytest.raises(BadRequest, match=r"With harness=b, style=x: harness\.params\.style would change nothing"):
        idle_api.post("/scorecards", an_eval(matrix={"harness": listed, "params.style": ["x"]}))
    with pytest.raises(BadRequest, match=r"matrix\.model would change nothing"):
        idle_api.post("/scorecards", a_matrix(["a", "b"], command="echo {{task}}"))
    assert not Scorecard.objects.exists()
    assert not Matrix.objects.exists()


def test_a_repeated_submit_gives_the_same_matrix_and_variants_do_not_supersede_each_other(idle_api):
    body = parse(Submission, a_matrix([1, 2], origin={"repo": "a/b", "prNumber": 1}))
    first, again = (idle_api.client.submit_matrix(body, idempotency_key="once") for _ in range(2))
    assert first.id == again.id
    assert [variant.scorecard.status for variant in again.variants] == ["queued", "queued"]
    with pytest.raises(BadRequest, match="submit_matrix"):
        idle_api.client.submit(body)
    idle_api.client.submit_matrix(body)
    assert {variant.scorecard.status for variant in idle_api.client.matrix(first.id).variants} == {"superseded"}


def test_the_variants_share_the_concurrency_and_the_last_one_gets_all_of_it(api, tmp_path):
    gate = tmp_path / "gate"
    command = f"if [ {{{{model}}}} = slow ]; then {held_at(gate)}; else echo {{{{task}}}}; fi"
    matrix_id = api.post("/scorecards", a_matrix(["slow", "b", "c", "d"], 5, command, concurrency=3))["id"]
    most = 0

    def slow_has_three():
        nonlocal most
        most = max(most, Slot.objects.exclude(state="idle").count())
        return len(starts(gate)) >= 3

    until(slow_has_three, 60)
    assert most <= 3
    gate.touch()
    assert api.client.wait(matrix_id).passed == 20


def test_variants_that_wake_at_once_take_no_more_than_the_concurrency(idle_api):
    idle_api.post("/scorecards", a_matrix([1, 2, 3, 4], concurrency=2))
    Slot.objects.update(state="idle")
    together(*[lambda pk=pk: slots.wake(pk) for pk in Scorecard.objects.values_list("pk", flat=True)])
    assert Slot.objects.filter(state="queued").count() == 2


def test_every_variant_is_judged_with_one_slot_between_them(api, settings):
    settings.OUTBOUND_ALLOW = ["127.0.0.1"]
    with MockModel() as model:
        matrix = finished(api, a_matrix([0, 1, 2], 2, concurrency=1, graders=[], judges=[a_judge(model)]))
    assert len(model.requests) == 6
    assert [variant.standing.score for variant in matrix.variants] == [1, 1, 1]


def test_the_budget_is_for_the_whole_matrix(api):
    matrix = finished(api, a_matrix([1, 2], budget={"runs": 5}))
    assert sum(variant.scorecard.spent.runs for variant in matrix.variants) == 5
    assert matrix.outcome.result == "could_not_tell"
    assert "The budget ran out after 5 runs" in matrix.outcome.reason


def test_a_retry_of_errors_stands_in_for_its_variant_and_a_biased_one_does_not(api, tmp_path):
    command = f"[ {{{{model}}}} = 1 ] || [ -e {tmp_path}/up ] || exit 75; {SKILLED}"
    matrix = finished(api, a_matrix([1, 2], 2, command, retries=0))
    assert [row.from_best for row in variant_rows(matrix)] == ["best", "no verdict"]
    assert matrix.variants[1].median_ms is None
    assert matrix.outcome.result == "could_not_tell"
    (tmp_path / "up").touch()
    retried = api.client.retry(matrix.variants[1].scorecard.id).id
    api.client.wait(retried)
    api.client.wait(api.client.retry(matrix.variants[0].scorecard.id, "agent").id)
    now = api.client.matrix(matrix.id)
    assert [variant.scorecard.id for variant in now.variants] == [matrix.variants[0].scorecard.id, retried]
    assert now.variants[1].best


def test_a_promoted_variant_is_the_baseline_of_its_eval_and_of_every_variant(api):
    best = finished(api, a_matrix([0, 8], 8)).variants[1].scorecard.id
    api.client.set_baseline(best)
    gate = {"baseline": "latest", "confirm": False}
    assert api.client.plan(parse(Submission, an_eval(SKILLED, 8, harness={"model": 8}, gate=gate))).baseline == best
    gated = finished(api, a_matrix([0, 8], 8, gate=gate))
    assert {row.variant.name: row.gate for row in variant_rows(gated)} == {"model=8": "Passed", "model=0": "Blocked"}
    assert gated.outcome.result == "below_the_bar"


def test_a_matrix_pauses_resumes_cancels_and_goes_with_its_last_variant(idle_api):
    matrix_id = idle_api.post("/scorecards", a_matrix([1, 2]))["id"]
    assert idle_api.client.pause(matrix_id).interrupted
    assert not idle_api.client.resume(matrix_id).interrupted
    assert [case.case_id for case in idle_api.client.matrix_cases(matrix_id, "all")] == ["c0", "c1", "c2", "c3"]
    cancelled = idle_api.client.cancel_matrix(matrix_id)
    assert [row.from_best for row in variant_rows(cancelled)] == ["cancelled", "cancelled"]
    with pytest.raises(Conflict):
        idle_api.client.cancel_matrix(matrix_id)
    with pytest.raises(NotFound, match="one of its variants"):
        idle_api.client.set_baseline(matrix_id)
    for variant in cancelled.variants:
        idle_api.client.request("DELETE", f"/scorecards/{variant.scorecard.id}")
    assert not Matrix.objects.exists()
