"""Which calls a name in a trace check stands for."""

import pytest

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.trace import ToolCall
from judges.graders.base import GradeContext
from judges.graders.traces import TraceCheck
from runners.job import AgentRun, Job

CASE = EvalCase(id="c", task="t")


def passes(called, **config):
    trace = [ToolCall(kind="tool_call", t=0, id=name, name=name, args={}) for name in called]
    context = GradeContext(Job("run", 0, CASE, None, None, 1, None, {}), AgentRun(trace, "", steps_collected=True))
    return TraceCheck(**config).grade(context)[0].passed


@pytest.mark.parametrize("called", ["delete", "mcp__files__delete", "functions.delete", "files/Delete"])
@pytest.mark.parametrize("name", ["delete", " delete", "del*"])
def test_a_name_matches_its_calls(name, called):
    assert passes([called], never=[name]) is False
    assert passes([called], used=[name]) is True


def test_a_name_matches_no_longer_name():
    assert passes(["undelete", "soft_delete", "delete_all"], never=["delete", ""]) is True


def test_an_order_needs_each_call_after_the_last():
    assert passes(["a.read", "a.write"], order=["read", "write"]) is True
    assert passes(["a.write", "a.read"], order=["read", "write"]) is False


@pytest.mark.parametrize("name", ["read, delete", "read|delete", "{vars.tool}", "delete()", "delete.*"])
def test_what_cannot_be_a_name_is_refused(name):
    with pytest.raises(BadRequest, match="not the name of one tool"):
        TraceCheck(never=[name]).check(CASE)
