"""This module writes the events of a trace's spans in the order in which they happened, and then how the run ended.

One tool call may show in a model's reply, in a span of its own, or in both. Each counts once.
"""

import re
from collections import Counter, defaultdict, deque
from operator import itemgetter
from typing import Any

from everdict.core.text import as_text
from everdict.errors import listed
from ingest.drafts import Draft
from ingest.messages.shapes import Call, Turn
from ingest.messages.tools import STOPPED_FOR_A_CALL, hidden_call, stopped_for_no_call
from ingest.messages.turns import after_last_reply
from ingest.spans.conventions import AGENTS, CHAINS, GUARDRAIL, MODEL, STRUCTURE, TOOL
from ingest.spans.steps import Step
from ingest.values import decoded, first

_WORD = re.compile(r"[\w-]+")
_NO_MESSAGES = (
    "The spans hold no replies of the model. To record them, run the agent with "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or with its own tracer's setting for content."
)


class ToolCalls:
    def __init__(self, tools: list[Step], replies: dict[Step, list[Turn]]) -> None:
        by_id = {step.span.span_id: step for step in tools}
        self.names = {step: step.tool_name() for step in tools}
        """This has the tool's name for each span that is a call of its own."""
        for step in tools:
            # A framework and the tool's own decorator may each record the same call.
            parent = by_id.get(step.span.parent_id or "")
            if parent and (parent.tool_name(), parent.tool_args()) == (step.tool_name(), step.tool_args()):
                del self.names[step]
        self.without_span: dict[Step, list[Call]] = defaultdict(list)
        """This has the calls that only the reply of a model call shows."""
        self._free = set(self.names)
        asked = [(step, call) for step, turns in replies.items() for turn in turns for call in turn.calls]
        # Usually each call has its span, in the same order, and nothing needs to be paired.
        if [call.name for _, call in asked] == list(self.names.values()):
            return
        for step, call in self._pair_by_name(self._pair_by_id(asked)):
            if call.name not in step.output_tools():
                self.without_span[step].append(call)

    def _pair_by_id(self, asked: list[tuple[Step, Call]]) -> list[tuple[Step, Call]]:
        """Returns the calls that are left. Some servers reuse ids, and such an id says nothing."""
        spans = {(str(step.attributes.get(step.layout.tool_call_id)), name): step for step, name in self.names.items()}
        uses = Counter(str(call.id) for _, call in asked)
        left = []
        for step, call in asked:
            if call.id and uses[str(call.id)] == 1 and (found := spans.pop((str(call.id), call.name), None)):
                self._free.remove(found)
            else:
                left.append((step, call))
        return left

    def _pair_by_name(self, asked: list[tuple[Step, Call]]) -> list[tuple[Step, Call]]:
        spans: dict[str, deque[Step]] = defaultdict(deque)
        for step, name in self.names.items():
            # A span that does not name its tool may be called `get_weather.tool` or `Tool: get_weather`.
            words = () if step.layout.tool_name else _WORD.findall(name)
            for word in {name, *words}:
                spans[word].append(step)
        left = []
        for step, call in asked:
            fitting = spans[call.name]
            # A span that ended before the model was called belongs to an earlier call.
            while fitting and (fitting[0] not in self._free or 0 < fitting[0].span.end < step.span.start):
                fitting.popleft()
            if fitting:
                self._free.remove(fitting[0])
                self.names[fitting[0]] = call.name
            else:
                left.append((step, call))
        return left


class Timeline:
    def __init__(self, draft: Draft, steps: list[Step], root: Step | None) -> None:
        self.draft, self.steps, self.root = draft, steps, root
        self.zero = next((step.span.start for step in steps if step.span.start), 0)
        self.replies = {step: step.reply() for step in steps if step.kind is MODEL and step.call is not None}
        self.chats = [step for step in self.replies if not step.is_check]
        mapped = {}
        for step in steps:
            if step.layout.mapped_text and step.kind is STRUCTURE:
                mapped[step] = step.reply()
            # With two layers of instrumentation, only the outer one may have recorded the words.
            if step.inner and step.kind is MODEL and not self.replies.get(step.inner[-1]):
                self.replies[step.inner[-1]] = step.reply()
        self.words = self.replies | mapped
        self.calls = ToolCalls([step for step in steps if step.kind is TOOL], self.words)
        # Only a later prompt can hold the result of a call that has no span.
        self.ids_without_span = {str(call.id) for calls in self.calls.without_span.values() for call in calls}

    def write(self) -> None:
        draft = self.draft
        opening = self.chats[0].prompt() if self.chats else []
        if task := self._task(opening):
            draft.add("message", role="user", text=task)
        if opening and (opening[-1].results or opening[-1].calls) and not self.calls.names:
            draft.unread("The first prompt goes on from tool calls that have no spans in this trace.")
        if len(self.chats) > 1:
            self._later_inputs(opening)
        for step in self.steps:
            self._events_of(step)
        draft.events.sort(key=itemgetter("t"))
        draft.t = draft.events[-1]["t"]
        Ending(draft, self.steps, self.root, self.replies, self.calls).write()

    def _ms(self, moment: int) -> float:
        return (moment - self.zero) / 1e6 if moment else 0.0

    def _task(self, opening: list[Turn]) -> str | None:
        """Returns what the agent was given, in preference to the prompt that it built around that."""
        given = _user_texts(self.root.prompt())[-1:] if self.root and self.root.kind is STRUCTURE else []
        prompted = _user_texts(opening)[-1:]
        texts = prompted + given if given and given[0][:1] in "{[" else given + prompted
        return texts[0] if texts else None

    def _later_inputs(self, opening: list[Turn]) -> None:
        """Each prompt repeats the whole history, so prompts are read only when they can tell something new."""
        before, after = _user_texts(opening), _user_texts(self.chats[-1].prompt())
        users = len(after) > len(before) and after[: len(before)] == before
        if not users and not self.ids_without_span:
            return
        seen: list[Turn] = opening
        for step in self.chats[1:]:
            prompt = step.prompt()
            # A retry sends the same prompt again.
            if prompt != seen:
                self.draft.t = self._ms(step.span.start)
                new = after_last_reply(prompt)
                for turn in new:
                    text = turn.text if users and len(new) < len(prompt) and turn.role == "user" else ""
                    results = turn.results
                    if self.calls.names:
                        results = [result for result in results if str(result.id) in self.ids_without_span]
                    self.draft.say(Turn("user", text, results=results))
            seen = prompt

    def _events_of(self, step: Step) -> None:
        span, layout, attributes, events = step.span, step.layout, step.attributes, self.draft.events
        start = self._ms(span.start)
        end = self._ms(span.end) if span.end > span.start else start
        span_id, took = span.span_id, round(end - start, 6)
        own = {"t": start, "spanId": span_id, "parentId": span.parent_id, "durationMs": took}
        if step in self.calls.names:
            call_id = attributes.get(layout.tool_call_id) or span_id
            output = decoded(attributes.get(layout.tool_result))
            if output is None:
                output = span.error
            name, ok = self.calls.names[step], span.error is None
            events.append(dict(own, kind="tool_call", id=call_id, name=name, args=step.tool_args()))
            events.append(
                {"kind": "tool_result", "t": end, "spanId": span_id, "id": call_id, "ok": ok, "output": output}
            )
        elif step.call is None or step.kind is STRUCTURE:
            events.append(dict(own, kind="span", name=span.name, attributes=attributes or None))
        if step.call is not None:
            events.append(dict(own, latencyMs=took, **step.call))
        self.draft.t = end
        if step in self.words:
            self._say(step, self.words[step])
        if layout.artifact:
            self.draft.add("artifact", spanId=span_id, **_artifact(step))
        if span.error is not None:
            self.draft.add("error", spanId=span_id, message=span.error or f"{span.name} failed.")

    def _say(self, step: Step, reply: list[Turn]) -> None:
        """Adds what a model said, less the tool calls that have spans of their own."""
        # Two calls may be equal while only one of them has a span.
        untraced = set(map(id, self.calls.without_span.get(step, ())))
        # A guardrail or an evaluator talks about the answer, so its words are never the answer.
        role = "check" if step.is_check else "assistant"
        for turn in reply:
            if turn.role != "assistant" or not (turn.text or turn.unknown or untraced):
                continue
            calls = [call for call in turn.calls if id(call) in untraced]
            results = turn.results if calls else []
            self.draft.say(Turn(role, turn.text, calls, results, turn.preamble, turn.unknown), spanId=step.span.span_id)


def _user_texts(turns: list[Turn]) -> list[str]:
    return [turn.text for turn in turns if turn.role == "user" and turn.text]


def _artifact(step: Step) -> dict[str, Any]:
    attributes = step.attributes
    return {
        "name": attributes.get("artifact.name") or step.span.name,
        "ref": attributes[step.layout.artifact],
        "mediaType": first(attributes, "artifact.media_type", "artifact.mediaType"),
        "role": attributes.get("artifact.role"),
    }


class Ending:
    """An ending adds the run's answer, any error that the agent did not get over, and what the spans leave unsaid."""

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
