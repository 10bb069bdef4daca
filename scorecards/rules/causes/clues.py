"""This module says what went wrong in one trial that did not pass."""

import re
from typing import Any, NamedTuple, get_args

from pydantic_core import from_json

from everdict.core.metric_names import JUDGE_PREFIX, is_of_a_judge, metric_label
from everdict.core.text import as_text
from everdict.schemas.graders import TextCheckType
from everdict.schemas.groups import CauseKind
from everdict.schemas.results import Failure, Findings
from everdict.schemas.scores import UPLOADED, Score
from everdict.wording.exceptions import Raised, last_exception
from everdict.wording.explanations import causes
from scorecards.rules.causes.signs import Signs
from scorecards.rules.verdicts.ladder import Decision

_MESSAGE_CHARS = 300
# answer-match reads Python's literals too, so such an answer has the wrong value and not the wrong form.
_PYTHON_DICT = re.compile(r"\{\s*[-'(\d].*\}", re.DOTALL)
_HAS_A_NUMBER = re.compile(
    r"\d|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred|thousand)\b",
    re.I,
)
_NOT_JSON = ("The answer is not JSON.", "The answer holds no JSON", "The answer has other text around its JSON")
_TEXT_CHECK = re.compile(rf"(?:not-)?(?:{'|'.join(get_args(TextCheckType))})(?:: |$)")
_EXIT_CODE = re.compile(r"exit(?:ed with)? code")
_RAISED = re.compile(r"The agent raised (?:\w+\.)*(\w+)(?:: (.*))?")
_ENDS_IN_EXCEPTION = re.compile(r"\b([A-Z]\w*(?:Error|Exception))(?:: (.*)|\.?$)")


class Clue(NamedTuple):
    """Trials share a cause if they have the same kind, subject and title, and messages with the same pattern."""

    kind: CauseKind
    subject: str
    title: str
    message: str = ""
    by_model: bool = False


EMPTY = Clue("empty", "", "Empty answer")
REFUSAL = Clue("refusal", "", "Refused to answer")


def suspects_of(signs: Signs) -> list[Clue]:
    """Returns what in the trace could explain a failed check, the likeliest first. Trials that pass have them too."""
    found = [Clue("tool", tool, f"The tool {tool} failed", message) for tool, message in signs.tool_errors]
    return [*found, EMPTY] if signs.answer == "empty" else found


def clue_of(findings: Findings, decision: Decision, signs: Signs) -> tuple[Clue, bool]:
    """Also says whether one of the trace's suspects would explain the trial better."""
    failure = findings.failure
    if decision.outcome == "cancelled":
        return Clue("error", "CANCELLED", "Cancelled"), False
    if failure and (failure.fault == "agent" or decision.outcome != "failed"):
        return _of_failure(failure), False
    if decision.outcome != "failed":
        return _not_graded(findings), False
    failed = next(score for score in decision.scores if score.passed is False)
    if decision.authority == "trace_check" and failed.grader_id != UPLOADED:
        return _of_check(failed, is_trace_check=True), False
    return (REFUSAL if signs.answer == "refusal" else _of_check(failed)), True


def _of_failure(failure: Failure) -> Clue:
    if failure.code == "TIMEOUT":
        return Clue("timeout", "", "Timed out")
    if failure.code == "OOM_KILLED":
        return Clue("crash", failure.code, "Ran out of memory")
    printed = (failure.log_tail or "").strip()
    raised = _matched(_RAISED, failure.message) or last_exception(printed) or last_exception(failure.message)
    if raised and raised.type.endswith("ExceptionGroup"):
        raised = last_exception(printed) or raised
    raised = raised or _matched(_ENDS_IN_EXCEPTION, failure.message)
    if failure.fault != "agent":
        # everdict's own message names the cause, such as a spent budget, unless it only gives an exit code.
        said = str(raised) if raised and _EXIT_CODE.search(failure.message) else failure.message
        title = "Could not be graded" if failure.stage in ("collect", "grade") else "Could not run"
        return Clue("error", failure.code, title, said[:_MESSAGE_CHARS])
    if raised:
        return Clue("exception", raised.type, raised.type, raised.message[:_MESSAGE_CHARS])
    # What a program printed before a signal killed it is seldom the reason.
    if printed and "killed by SIG" not in failure.message:
        return Clue("crash", "", "Crashed", printed.rpartition("\n")[2][:_MESSAGE_CHARS])
    return Clue("crash", "", "", failure.message[:_MESSAGE_CHARS])


def _matched(pattern: re.Pattern[str], message: str) -> Raised | None:
    found = pattern.search(message[:1000])
    return Raised(found[1], found[2] or "") if found else None


def _not_graded(findings: Findings) -> Clue:
    score = next((score for score in causes(findings) if score.status != "measured"), None)
    if score is None:
        return Clue("ungraded", "", "No grader or judge gave a pass or a fail")
    detail = score.detail.get("problem") if isinstance(score.detail, dict) else score.detail
    name = metric_label(score.metric)
    return Clue("ungraded", name, f"{name} could not be measured", as_text(detail or score.reason)[:_MESSAGE_CHARS])


def _of_check(score: Score, *, is_trace_check: bool = False) -> Clue:
    if is_of_a_judge(score.grader_id):
        return Clue("judge", score.grader_id, f"Failed by the judge {score.metric.removeprefix(JUDGE_PREFIX)}")
    detail = score.detail if isinstance(score.detail, dict) else {}
    name = score.metric if score.grader_id == UPLOADED else score.grader_id
    if score.metric == "answer_match":
        return _of_answer(name, detail)
    expected, problem = as_text(detail.get("expected", "")), as_text(detail.get("problem", ""))
    if expected == "is-json" or problem.startswith(_NOT_JSON):
        return _ill_formed("not valid JSON")
    title = f"Failed the check {name}"
    if _TEXT_CHECK.match(expected):
        return Clue("check", name, title, expected[:_MESSAGE_CHARS])
    if is_trace_check and isinstance(score.detail, str):
        return Clue("check", name, title, score.detail[:_MESSAGE_CHARS])
    # A test's own message differs from case to case, but code that does not compile is not a wrong result.
    raised = last_exception(as_text(detail.get("output") or ""))
    return Clue("check", name, f"{title} with {raised.type}" if raised else title)


def _of_answer(grader_id: str, detail: dict[str, Any]) -> Clue:
    given, problem = as_text(detail.get("extracted", "")), as_text(detail.get("problem", ""))
    if "declines to answer" in problem:
        return REFUSAL
    if problem.startswith("Nothing matches the pattern"):
        return _ill_formed("nothing matches the pattern to extract")
    if "only reasoning" in problem:
        return _ill_formed("it has only reasoning")
    if "several answers" in problem:
        return _ill_formed("it gives several answers")
    if _is_json_object(as_text(detail.get("expected", ""))) and not (
        _is_json_object(given) or _PYTHON_DICT.fullmatch(given)
    ):
        return _ill_formed("not valid JSON")
    if detail.get("kind") == "number" and not _HAS_A_NUMBER.search(given):
        return _ill_formed("it has no number")
    if detail.get("kind") == "choice" and not re.fullmatch(r"\W*[A-Za-z](?:, [A-Z])*\W*", given):
        return _ill_formed("it names none of the choices")
    return Clue("check", grader_id, "Wrong answer" if grader_id == "answer-match" else f"Wrong answer for {grader_id}")


def _ill_formed(how: str) -> Clue:
    return Clue("format", "", f"Ill-formed answer: {how}")


def _is_json_object(text: str) -> bool:
    try:
        return text.lstrip().startswith("{") and isinstance(from_json(text), dict)
    except ValueError:
        return False
