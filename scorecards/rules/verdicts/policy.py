"""This module composes, stamps and resolves verdict policies."""

from collections.abc import Iterable

from everdict.core.digests import content_digest, short
from everdict.core.metric_names import JUDGE_PREFIX
from everdict.schemas.policy import CriticalCase, Match, MetricRule, PolicyStamp, VerdictPolicy
from everdict.schemas.scores import Authority, Direction


def _rules(authority: Authority, direction: Direction, *metrics: str) -> list[MetricRule]:
    return [MetricRule(match=Match(metric=metric), authority=authority, direction=direction) for metric in metrics]


LADDER = VerdictPolicy(
    id="authority-ladder",
    version="1.0.0",
    metrics=[
        *_rules("ground_truth", "higher_is_better", "state", "tests_pass", "resolved"),
        *_rules("objective", "higher_is_better", "answer_match", "url_matches", "dom_contains", "command", "score"),
        *_rules("judge", "higher_is_better", "judge"),
        MetricRule(match=Match(prefix=JUDGE_PREFIX, segments=2), authority="judge", direction="higher_is_better"),
        MetricRule(match=Match(prefix=JUDGE_PREFIX), authority="observational", direction="higher_is_better"),
        *_rules("observational", "lower_is_better", "usd", "span", "tool_calls"),
    ],
    rungs=["ground_truth", "objective", "judge"],
    fallback="objective",
)
UNGRADED = VerdictPolicy(id="ungraded", version="1.0.0", metrics=[], rungs=[], fallback="observational")

# Append only: stored scorecards name these by stamp, and editing one would withhold all their verdicts.
_KNOWN = {(policy.id, policy.version): policy for policy in (LADDER, UNGRADED)}
_COMPOSED = "composed"


def rule_for(policy: VerdictPolicy, grader_id: str, metric: str) -> MetricRule:
    for rule in policy.metrics:
        match = rule.match
        if (
            match.metric in (None, metric)
            and match.grader in (None, grader_id)
            and metric.startswith(match.prefix or "")
            and match.segments in (None, metric.count(":") + 1)
        ):
            return rule
    return MetricRule(match=Match(), authority=policy.fallback)


def compose(declared: Iterable[MetricRule], critical_cases: list[CriticalCase]) -> VerdictPolicy:
    """Returns the ladder, with whatever the graders declare differently in front of it."""
    rules = sorted(declared, key=lambda rule: (rule.match.metric is None, rule.match.to_json()))
    whole_graders = {rule.match.grader for rule in rules if rule.match.metric is None}
    added = [rule for rule in rules if rule.match.grader in whole_graders or not _ladder_agrees(rule)]
    if not added and not critical_cases:
        return LADDER
    critical = sorted({case.to_json(): case for case in critical_cases}.values(), key=CriticalCase.to_json)
    policy = LADDER.model_copy(update={"id": _COMPOSED, "metrics": added + LADDER.metrics, "critical_cases": critical})
    return policy.model_copy(update={"version": short(content_digest(policy))})


def _ladder_agrees(rule: MetricRule) -> bool:
    standard = rule_for(LADDER, rule.match.grader or "", rule.match.metric or "")
    return (standard.authority, standard.direction, standard.veto) == (rule.authority, rule.direction, rule.veto)


def stamp(policy: VerdictPolicy) -> PolicyStamp:
    return PolicyStamp(id=policy.id, version=policy.version, digest=content_digest(policy))


def to_embed(policy: VerdictPolicy) -> VerdictPolicy | None:
    """A composed policy exists nowhere else, so it rides in the manifest."""
    return policy if policy.id == _COMPOSED else None


def resolve(stamped: PolicyStamp, embedded: VerdictPolicy | None) -> VerdictPolicy | None:
    """Returns the very document that was stamped, or None. Judging under any other would rewrite history."""
    policy = embedded or _KNOWN.get((stamped.id, stamped.version))
    return policy if policy and stamp(policy) == stamped else None
