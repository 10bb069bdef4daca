"""Grades one reply with `answer-match`."""

from everdict.schemas.cases import EvalCase
from judges.graders.answers import AnswerMatch
from judges.graders.base import GradeContext
from judges.graders.catalog import run_grader
from runners.job import AgentRun, Job


def score(answer, expected, cut=False, task="t", choices=(), **config):
    case = EvalCase(id="c", task=task, expected=expected, choices=list(choices))
    grader = AnswerMatch(**config)
    grader.check(case)
    job = Job("run", 0, case, None, None, 1, None, {})
    return run_grader(grader, GradeContext(job, AgentRun([], answer, answer_cut=cut)))[0]


def verdict(answer, expected, task="t"):
    return score(answer, expected, task=task).passed


def first(example):
    """Names a test after its reply."""
    return example[0][:40]
