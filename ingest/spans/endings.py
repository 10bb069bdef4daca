"""How the run in a trace ended: its answer, an error that it did not get over, and what its spans leave unsaid."""

from everdict.core.text import as_text
from everdict.errors import listed
from ingest.drafts import Draft
from ingest.messages.hidden_calls import STOPPED_FOR_A_CALL, hidden_call, stopped_for_no_call
from ingest.messages.shapes import Turn
from ingest.spans.conventions import AGENTS, CHAINS, GUARDRAIL, MODEL, STRUCTURE
from ingest.spans.steps import Step
from ingest.spans.tool_calls import ToolCalls
from ingest.values import decoded

_NO_MESSAGES = (
    "The spans hold no replies of the model. To record them, run the agent with "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or with its own tracer's setting for content."
)


class Ending:
    def __init__(
        self, draft: Draft, steps: list[Step], root: Step | None, replies: dict[Step, list[Turn]], calls: ToolCalls
    ) -> None:
        self._draft, self._steps, self._replies, self._calls = draft, steps, replies, calls
        self._root = root if root and root.kind is STRUCTURE else None
        self._chats = [step for step in replies if not step.is_check]
        self._last = max(self._chats, key=lambda step: (step.span.end, step.span.start), default=None)
        self._closing = replies[self._last] if self._last else []

    def write(self) -> None:
        self._write_answer()
        errors = [step for step in self._steps if step.span.error is not None]
        if failed := next(filter(self._ended_the_run, reversed(errors)), None):
            self._draft.fail_unless_failed("AGENT_EXITED", failed.span.error or f"{failed.span.name} failed.")
        if self._last:
            self._draft.end(self._last.stop(self._closing))
        self._note_what_is_unread()

    def _write_answer(self) -> None:
        """An agent that ends on a tool call, or calls no model, has its answer only in what it returned."""
        has_words = any(turn.text for turn in self._closing)
        if has_words and not any(turn.pending_calls() for turn in self._closing):
            return
        if any(step.layout.mapped_text for step in self._steps):
            return
        answer = self._output_of_root() or self._structured_output()
        if answer is None and not has_words:
            answer = self._result_of_last_tool()
        if answer is not None:
            self._draft.answer(answer)
        elif not has_words and self._closing:
            self._draft.end_without_answer()

    def _output_of_root(self) -> str | None:
        turns = self._root.reply() if self._root else []
        return next((turn.text for turn in reversed(turns) if turn.role == "assistant" and turn.text), None)

    def _structured_output(self) -> str | None:
        calls = [call for turn in self._closing for call in turn.calls]
        names = self._last.output_tools() if self._last and calls else ()
        return next((as_text(call.args) for call in calls if call.name in names), None)

    def _result_of_last_tool(self) -> str | None:
        """An agent framework can be told to stop at a tool, and then returns that tool's result."""
        last = self._last
        if last is None or self._calls.without_span.get(last) or not any(turn.calls for turn in self._closing):
            return None
        tool = next((step for step in self._calls.names if step.span.start >= last.span.end), None)
        if tool is None or tool.span.error is not None or not tool.in_agent:
            return None
        result = decoded(tool.attributes.get(tool.layout.tool_result))
        return None if result is None else as_text(result)

    def _ended_the_run(self, step: Step) -> bool:
        """Frameworks often leave the root unmarked. An error is forgiven if the agent went on to another reply."""
        if step.in_tool:
            return False
        stops_agent = step.label in AGENTS or step.label == GUARDRAIL
        if step.is_check and step.label != GUARDRAIL:
            return False
        if not stops_agent and step.kind is not MODEL and step.label not in CHAINS:
            return False
        last = self._last
        if last and last.span.error is None and (last.span.end > step.span.end or last.span.start >= step.span.end):
            return False
        return stops_agent or self._output_of_root() is None

    def _note_what_is_unread(self) -> None:
        draft, replies = self._draft, self._replies
        if cut := [step.span.name for step in self._steps if step.cut]:
            draft.note("gaps", f"The output of these spans was cut short when it was recorded: {listed(cut, 5)}.")
        has_tools = bool(self._calls.names)
        if any(step.layout.mapped_kind for step in self._calls.names):
            # The user's mapping says where the tool calls are.
            return
        silent = [step for step, turns in replies.items() if not turns and step.span.error is None]
        if not replies and not has_tools:
            draft.unread("No span is a model call or a tool call. The trace may need a mapping.")
        elif silent and (not has_tools or not any(replies.values())):
            draft.unread(_NO_MESSAGES)
        elif not has_tools:
            for step, turns in replies.items():
                if stopped_for_no_call(turns, step.stop(turns)):
                    draft.unread(STOPPED_FOR_A_CALL)
                elif why := hidden_call(turns):
                    draft.unread(why)
