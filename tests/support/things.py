"""One of everything in a workspace, and a well-formed request to each route that names any of it."""

import re
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from config.urls import OPERATIONS
from everdict.api.operations import Operation
from everdict.workspaces.access import ACTIONS
from everdict.workspaces.members import create_user
from tests.support.evals import an_eval

MODEL = {"provider": "openai", "model": "m", "baseUrl": "http://127.0.0.1:9/v1"}
JUDGE = {"kind": "model", "rubric": "Right?", "model": MODEL}
# A harness's trace settings are the caller's own, whether or not the harness exists. These two make what they name.
_NAMES_NOTHING_OF_OTHERS = ("/span-attr-mapping", "/trace-source", "/trace-sink")
_CREATES = ("upload_blob", "set_secret", "set_member")


class Request(NamedTuple):
    operation: Operation
    in_path: dict
    rest: dict
    """The body if the route takes one, and else the query."""

    @property
    def arguments(self):
        return {to_camel(name): value for name, value in self.in_path.items()} | self.rest

    def send(self, api):
        where = "json" if "body" in self.operation.types else "params"
        return api.http.request(self.operation.method, self.operation.path.format(**self.in_path), **{where: self.rest})


def requests_about_everything(api):
    """Also returns the words that would give the workspace away. A route of a new subject needs a line here."""
    first, card = (api.run(an_eval()) for _ in range(2))
    run = card["caseRuns"][0]["runId"]
    gate = api.post("/scorecards/gate", {"baseline": first["id"], "candidate": card["id"]})
    api.post("/baselines", {"scorecard": first["id"], "force": "A test."})
    registered = {"models": MODEL, "rubrics": {"text": "Right?"}, "judges": JUDGE, "runtimes": {"kind": "docker"}}
    registered["harness-templates"] = {"command": "true"}
    for plural, content in registered.items():
        api.post(f"/{plural}", {"id": "ours", "version": "1"} | content)
    for plural in ("trace-sources", "trace-sinks"):
        api.put(
            f"/workspace/{plural}",
            {"name": "ours", "kind": "phoenix", "endpoint": "http://127.0.0.1:9", "project": "p"},
        )
    api.put("/secrets/ours", {"value": "made-up"})
    create_user(username="ours", password="long and odd", operator=False, workspace="team", role="viewer")
    ids = dict.fromkeys([*registered, "workspace", "secrets", "members"], "ours")
    ids |= {"scorecards": card["id"], "groups": card["id"], "runs": run, "datasets": "words", "harnesses": "agent"}
    ids["matrices"] = api.post("/scorecards", an_eval("echo {{model}}", matrix={"model": ["a"]}))["id"]
    api.client.wait(ids["matrices"])
    ids["keys"] = str(api.post("/keys", {"label": "ours"})["id"])
    ids["runners"] = api.post("/runners", {"label": "ours"})["id"]
    ids["schedules"] = api.post("/schedules", {"name": "s", "cron": "0 0 1 1 *", "runTemplate": an_eval()})["id"]

    pair = {"baseline": first["id"], "candidate": card["id"]}
    named = {"dataset": {"id": "words"}, "harness": {"id": "agent"}}
    tried = {"spec": JUDGE, "evidence": {"source": "run", "runId": run}}
    rest = {
        **dict.fromkeys(("diff_scorecards", "gate_scorecards"), pair),
        **dict.fromkeys(("run_scorecard", "plan_scorecard", "run_experiment"), named),
        **dict.fromkeys(("preview_judge", "try_judge"), tried),
        **{key: {"judges": [{"id": "mine"} | JUDGE]} for key in ("score_scorecard", "score_group")},
        **{key: {"like": card["id"]} for key in ("trend_scorecards", "leaderboard_scorecards", "flake_scorecards")},
        "get_dataset_health": {"dataset": "words"},
        **{op.name: {"tags": []} for op in OPERATIONS if op.path.endswith("/tags")},
        **{op.name: {"base": "latest", "candidate": "latest"} for op in OPERATIONS if op.path.endswith("}/diff")},
        "try_registered_judge": {"evidence": tried["evidence"]},
        "ingest_scorecard": {"dataset": {"id": "words"}, "traces": [{"caseId": "c0", "trace": []}]},
        "pull_scorecard": {"source": {"name": "ours"}, "runs": [{"runId": "r"}]},
        "submit_run": {"harness": {"id": "agent"}, "case": {"task": "t"}},
        "register_harness": {"id": "mine", "version": "1", "template": {"id": "ours"}},
        "pin_harness_images": {"pins": {"model": "m"}},
        "estimate_scorecard": {"dataset": "words", "harness": "agent"},
        "list_runs": {"scorecardId": card["id"]},
        "set_baseline": {"scorecard": card["id"]},
        "override_scorecard_gate": {"decisionId": gate["id"], "reason": "A test."},
        "remove_scorecard_judges": {"judges": ["mine"]},
        "restore_scoring_revision": {"revision": 1},
        "add_dataset_case": {"runId": run},
        "label_run": {"pass": True},
        "label_scorecard_runs": {"labels": [{"runId": run, "pass": True}]},
    }
    requests = []
    for operation in OPERATIONS:
        slots = re.findall(r"\{(\w+)\}", operation.path)
        exempt = operation.path.endswith(_NAMES_NOTHING_OF_OTHERS) or operation.name in _CREATES
        # A route for a special token refuses every key, whichever workspace it is of.
        exempt |= operation.needs not in ACTIONS["admin"]
        if (slots or operation.name in rest) and not exempt:
            in_path = {slot: "latest" if slot == "version" else ids[operation.path.split("/")[1]] for slot in slots}
            requests.append(Request(operation, in_path, rest.get(operation.name, {})))
    return requests, [first["id"], card["id"], run, "'ours'", "'words'", "'agent'"]
