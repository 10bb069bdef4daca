"""The events of a trace's spans, in the order in which they happened."""

from operator import itemgetter
from typing import Any

from ingest.drafts import Draft
from ingest.messages.shapes import Turn
from ingest.spans.conventions import MODEL, STRUCTURE, TOOL
from ingest.spans.endings import Ending
from ingest.spans.steps import Step
from ingest.spans.tool_calls import ToolCalls
from ingest.values import decoded, first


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
                start = max((index + 1 for index, turn in enumerate(prompt) if turn.role == "assistant"), default=0)
                for turn in prompt[start:]:
                    text = turn.text if users and start and turn.role == "user" else ""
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
