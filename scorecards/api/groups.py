from everdict.api.operations import Routes
from everdict.schemas.groups import GroupedReasons, Groups, GroupsQuery, ReasonGrouping
from everdict.workspaces.access import Caller
from scorecards.gate.baselines import find_baseline
from scorecards.groups.reading import groups_of
from scorecards.scores.lookup import find_scorecard

routes = Routes()


@routes.add("GET", "/scorecards/{id}/groups", needs="scorecards:read")
def get_scorecard_groups(caller: Caller, id: str, query: GroupsQuery) -> Groups:
    """Why trials did not pass, grouped by cause with examples; or pass rate, cost and latency by tag or by column."""
    card = find_scorecard(caller, id)
    baseline = find_baseline(caller, query.baseline, card) if query.baseline else None
    return groups_of(card, query.by, case_ids=query.case_ids, baseline=baseline)


@routes.add("POST", "/scorecards/{id}/group-reasons", needs="scorecards:run")
def group_scorecard_reasons(caller: Caller, id: str, body: ReasonGrouping) -> GroupedReasons:
    """Pay a model to split the trials that a judge failed into causes, by its reasons. `dryRun` states the cost."""
    from scorecards.records.reasons import group_reasons

    return group_reasons(caller, find_scorecard(caller, id), body)
