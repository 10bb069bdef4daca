import itertools

import pytest

from everdict.errors import BadRequest, Forbidden
from everdict.schemas.platforms import SinkSpec
from everdict.schemas.workspaces import SecretValue
from everdict.workspaces.secrets import set_secret
from ingest import limits
from ingest.connection import Connection, UpstreamError
from ingest.sinks.export import export
from ingest.sinks.webhooks import event_id, send_webhook, signature
from tests.ingest import kit
from tests.ingest.platform_kit import GENERATIONS, faked, seed

pytestmark = pytest.mark.usefixtures("team", "waits")
UNMEASURED = ("judge:j", "unmeasured: grader_error")


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("kind", "current"), GENERATIONS)
def test_a_kill_after_any_request_leaves_one_copy_of_each_trace_and_score(kind, current, monkeypatch):
    items, once = [kit.item("a"), kit.item("b")], Connection._once
    for requests in itertools.count(1):

        def send_and_die(self, *arguments, requests=requests):
            response = once(self, *arguments)
            if len(fake.requests) == requests:
                raise Killed
            return response

        with faked(kind, current) as fake:
            monkeypatch.setattr(Connection, "_once", send_and_die)
            try:
                export("team", fake.sink, items)
                break
            except Killed:
                outcomes = export("team", fake.sink, items)
            assert [outcome.external_id in outcome.url for outcome in outcomes] == [True, True]
            assert fake.copies() == (2, [("answer_match", 1)] * 2 + [UNMEASURED] * 2)
    assert requests > 4


@pytest.mark.parametrize(("kind", "current"), GENERATIONS)
def test_scores_attach_to_the_original_trace_and_a_rescore_replaces_them(kind, current):
    with faked(kind, current) as fake:
        [original] = export("team", fake.sink, [kit.item("theirs", scores=[])])
        for value in (1.0, 0.0):
            [outcome] = export(
                "team", fake.sink, [kit.item(value=value, attachTo=original.external_id, attachProject="evals")]
            )
        assert outcome.external_id == original.external_id
        assert fake.copies() == (1, [("answer_match", 0), UNMEASURED])


@pytest.mark.parametrize(
    ("path", "faults"),
    [
        ("/scores", [(207, {"accepted": 1, "rejected": 1, "errors": [{"message": "too long"}]})]),
        ("/traces", [(200, {"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too long"}})] * 2),
        ("/traces", [(400, {"message": "too long"})] * 2),
    ],
)
def test_what_is_refused_in_part_fails_its_own_item_only(path, faults):
    with faked("langfuse") as fake:
        fake.faults[path] = list(faults)
        refused, taken = export("team", fake.sink, [kit.item("a"), kit.item("b")])
        assert ("too long" in refused.error) is True
        assert refused.external_id is None
        assert taken.error is None


def test_a_late_run_and_a_rate_limit_are_waited_out(waits):
    with faked("langsmith") as fake:
        fake.faults["/feedback"] = [(404, {}), (429, {}, {"Retry-After": 3})]
        seed(fake)
        assert fake.copies() == (1, [("answer_match", 1), UNMEASURED])
        assert waits == [0.5, 3]


def test_a_platform_that_is_down_is_not_asked_again_for_each_item():
    with kit.Server(lambda request: (503, b"down")) as server:
        outcomes = export("team", SinkSpec(kind="phoenix", endpoint=server.url), (kit.item(str(n)) for n in range(60)))
    assert [(outcome.key, "503" in outcome.error) for outcome in outcomes] == [(str(n), True) for n in range(60)]
    assert len(server.requests) == limits.TRIES


def test_a_missing_secret_is_an_outcome():
    with kit.Server(lambda request: (200, {})) as server:
        [outcome] = export("team", SinkSpec(kind="mlflow", endpoint=server.url, auth_secret_name="GONE"), [kit.item()])
    assert ("GONE is not set" in outcome.error) is True
    assert server.requests == []


def test_the_signature_matches_the_example_of_standard_webhooks():
    secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
    signed = signature(secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, body)
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize("ending", ["", "=", "==", "===", "==\n"])
def test_a_webhook_secret_signs_alike_with_any_padding(ending):
    assert signature(f"whsec_bWFkZS11cA{ending}", "id", 1, b"{}") == signature("made-up", "id", 1, b"{}")


@pytest.mark.parametrize("secret", ["whsec_", "whsec_not base64", "whsec_abcde"])
def test_a_webhook_secret_that_is_not_base64_is_refused(secret):
    with pytest.raises(BadRequest, match="base64"):
        signature(secret, "id", 1, b"{}")


def test_a_webhook_is_signed_and_keeps_its_id_when_sent_again():
    with kit.Server(lambda request: (204, b"")) as server:
        id = event_id("scorecard.scored", "card", 2)
        hook = {
            "url": f"{server.url}/hook",
            "secret_name": "HOOK",
            "id": id,
            "event": "scorecard.scored",
            "data": {"n": 1},
        }
        set_secret(workspace="team", name="HOOK", secret=SecretValue(value="made-up"))
        with pytest.raises(Forbidden):
            send_webhook("team", **hook)
        set_secret(workspace="team", name="HOOK", secret=SecretValue(value="made-up", origins=[server.url]))
        server.faults["/hook"] = [(500, b"later")]
        with pytest.raises(UpstreamError, match="500: later"):
            send_webhook("team", **hook)
        send_webhook("team", **hook)
    failed, sent = server.requests
    assert sent.headers["webhook-signature"] == signature("made-up", id, sent.headers["webhook-timestamp"], sent.body)
    assert failed.json() == sent.json() == {"id": id, "type": "scorecard.scored", "data": {"n": 1}}
    assert id != event_id("scorecard.scored", "card", 3)
