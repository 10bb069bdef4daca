"""Grading each reply of a conversation against the answer that its own turn expects."""

from collections.abc import Callable
from dataclasses import replace

from everdict.plugins import GRADERS
from everdict.schemas.cases import EvalCase
from everdict.schemas.scores import Score
from everdict.schemas.trace import dialogue_of
from judges.graders.base import CannotMeasure, GradeContext, Grader


def reads_turns(grader: Grader) -> bool:
    """Whether it checks a turn's expected answer, or is the user's own code and so may."""
    if grader.kind == "answer-match":
        return getattr(grader, "expect", None) is None
    return grader.kind in ("script", "python") or grader.kind not in GRADERS.built_in


def cases_by_turn(case: EvalCase) -> dict[int | None, EvalCase]:
    """Returns a case of one turn for each reply that has an expected answer. None stands for the last reply."""
    said = [case.task, *(turn.content for turn in case.turns)]
    single = case.model_copy(update={"turns": [], "first_expected": None})
    cases: dict[int | None, EvalCase] = {
        number: single.model_copy(update={"task": said[number - 1], "expected": expected})
        for number, expected in case.expected_by_turn.items()
    }
    if case.expected is not None:
        cases[None] = single
    return cases


def grade_turns(grader: Grader, grade_one: Callable[[GradeContext], list[Score]], context: GradeContext) -> list[Score]:
    """Returns the score of the first reply that fails, or else that of the last, since every one must pass."""
    replies = {said.turn: said.text for said in dialogue_of(context.run.trace) if said.role == "assistant"}
    scores: list[Score] = []
    for number, case in cases_by_turn(context.job.case).items():
        if number is not None and number not in replies:
            if context.run.failure and context.run.failure.fault == "agent":
                return grader.pass_or_fail(False, {"turn": number, "problem": f"Turn {number} got no reply."})
            raise CannotMeasure("missing_evidence", f"The reply to turn {number} was not collected.")
        run = replace(context.run, answer=replies.get(number, context.run.answer))
        scores = grade_one(GradeContext(replace(context.job, case=case), run))
        if number is not None:
            scores[0].detail = {"turn": number} | scores[0].detail
        if not scores[0].passed:
            break
    return scores
