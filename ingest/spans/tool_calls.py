"""One tool call may show in a model's reply, in a span of its own, or in both. Each counts once."""

import re
from collections import Counter, defaultdict, deque

from ingest.messages.shapes import Call, Turn
from ingest.spans.steps import Step

_WORD = re.compile(r"[\w-]+")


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
