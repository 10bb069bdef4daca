"""This module ends a scoring pass on a finished scorecard."""

from django.db.models import Q

from everdict.core.text import one_line
from everdict.schemas.results import Findings
from everdict.storage.paging import scan
from everdict.wording.explanations import reasons
from scorecards.groups.store import groups_for_settling, save_groups
from scorecards.models import Judgment, Scorecard, Slot
from scorecards.queue.ledger import open_ledger
from scorecards.scores.revisions import RevisionScores
from scorecards.scores.totals import Totals


def finish_pass(card: Scorecard) -> bool:
    """Ends the pass if all its judgments are in, and says whether this call did."""
    this_pass = Q(open_revision=card.open_revision)
    with open_ledger(card.id, this_pass) as ledger:
        if ledger is None or card.judgments.filter(state__in=Judgment.OPEN).exists():
            return False
        ledger.touch()
    scoring = RevisionScores(card, card.open_revision)
    if failure := _why_it_failed(scoring):
        return abandon_pass(card.id, failure, row=scoring.row.pk)
    totals, groups = Totals(scoring), groups_for_settling(scoring)
    # A minimum pass rate must not count as reached because no verdict is left.
    decides = totals.anything_decides or card.orchestration.min_pass_rate is not None
    with open_ledger(card.id, this_pass) as ledger:
        # A pass that was cancelled meanwhile may have left its number to a new one.
        if ledger is None or not card.scoring.filter(pk=scoring.row.pk).exists():
            return False
        scoring.row.panel.first_to_decide = not card.orchestration.decides
        totals.close_revision(ledger.now)
        save_groups(scoring, groups)
        ledger.changes |= {
            "kind": Scorecard.Kind.SCORECARD,
            "revision": scoring.row.revision,
            "open_revision": None,
            "paused": False,
            "rollup": totals.rollup,
            "policy_stamp": scoring.stamp,
            "orchestration": card.orchestration.model_copy(update={"decides": decides}),
        }
        ledger.note("judges", "ok", f"Revision {scoring.row.revision} is the current one.")
        Slot.objects.filter(scorecard=card).delete()
    return True


def _why_it_failed(scoring: RevisionScores) -> str | None:
    """A judge that measured nothing would only take verdicts away, so its pass must not take effect."""
    panel = scoring.row.panel
    failures = [failure for judge_id in panel.selected if (failure := _failure_of(scoring, judge_id))]
    # A pass that fills gaps takes nothing away, so one judge's success is worth keeping.
    if not failures or (panel.fills_gaps and len(failures) < len(panel.selected)):
        return None
    return failures[0]


def _failure_of(scoring: RevisionScores, judge_id: str) -> str | None:
    judgments = scoring.card.judgments.filter(revision=scoring.row.revision, judge=judge_id)
    last = None
    for _, stored in scan(judgments, "findings"):
        findings = Findings.model_validate_json(stored)
        if any(score.status == "measured" for score in findings.scores):
            return None
        # A judgment with no scores is of a case that is not among the judge's.
        if findings.scores:
            last = findings
    if last is None:
        return None
    cause = " ".join(text.removeprefix("not measured: ") for _, text in reasons(last))
    return f"The judge {judge_id!r} failed on every run, so this pass takes no effect. {one_line(cause, 500)}"


def abandon_pass(scorecard_id: str, why: str, *, row: int | None = None) -> bool:
    """An unfinished pass was never part of the record, so its judgments go with it.

    With `row`, the key of a scoring revision, only that pass is abandoned, and not one that has taken its number.
    """
    with open_ledger(scorecard_id, Q(open_revision__gt=1)) as ledger:
        if ledger is None:
            return False
        card = Scorecard.objects.get(pk=scorecard_id)
        if row is not None and not card.scoring.filter(pk=row).exists():
            return False
        card.judgments.filter(revision__gt=card.revision).delete()
        card.scoring.filter(revision__gt=card.revision).delete()
        card.slots.all().delete()
        ledger.changes |= {"open_revision": None, "paused": False, "scoring_error": why}
        ledger.note("judges", "failed", f"{why} Revision {card.revision} is still the current one.")
    return True
