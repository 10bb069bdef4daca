"""This module lays out one result for reading."""

import base64
from collections import defaultdict
from typing import Any, NamedTuple

from everdict.pages.transcript import PAGE, Extent, Transcript, transcript_of
from everdict.schemas.results import CaseResult
from everdict.schemas.scores import Score
from everdict.wording.explanations import causes

_DIFF_LINES = 3000
_LINE_CHARS = 2000
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_AUTHORITIES = {
    "ground_truth": "Decided by ground truth",
    "objective": "Decided by an objective grader",
    "judge": "Decided by a judge",
    "trace_check": "Decided by a check of the trace",
    "agent_failure": "Decided by the agent's crash",
}
_ENDINGS = {
    "script": "The script came to its end.",
    "user": "The user ended it.",
    "maxTurns": "It reached maxTurns.",
    "failure": "A failure ended it.",
}


class ScoreView(NamedTuple):
    score: Score
    decided: bool
    details: list[tuple[str, Any]]

    @property
    def outcome(self) -> str | None:
        if self.score.status != "measured":
            return "unmeasured"
        return {True: "passed", False: "failed", None: None}[self.score.passed]


class ResultView:
    def __init__(self, result: CaseResult, first_turn: int = 0, extent: Extent = PAGE) -> None:
        self.result = result
        self.transcript: Transcript = transcript_of(result.trace, first_turn, extent)

    @property
    def basis(self) -> str | None:
        return _AUTHORITIES[self.result.verdict_basis.authority] if self.result.verdict_basis else None

    @property
    def ending(self) -> str | None:
        return _ENDINGS[self.result.conversation.ended_by] if self.result.conversation else None

    @property
    def scores(self) -> list[ScoreView]:
        """Those that decided come first."""
        basis = self.result.verdict_basis
        deciders = {(decider.grader_id, decider.metric) for decider in basis.deciders} if basis else set()
        views = [
            ScoreView(score, (score.grader_id, score.metric) in deciders, details_of(score))
            for score in self.result.scores
        ]
        return sorted(views, key=lambda view: (not view.decided, view.score.passed is None, view.outcome is not None))

    @property
    def telling_scores(self) -> list[ScoreView]:
        """Returns those that passed or failed and, where there is no verdict, those that stood in its way."""
        in_the_way = [] if self.basis else causes(self.result)
        return [view for view in self.scores if view.score.passed is not None or view.score in in_the_way]

    @property
    def logs(self) -> list[tuple[str, str]]:
        """Returns one text for each stream, since a trace may have an event for every line."""
        texts = defaultdict(list)
        for event in self.result.trace:
            if event.kind == "log" and event.text:
                texts[str(event.stream)].append(event.text.removesuffix("\n"))
        return [(stream, "\n".join(parts)) for stream, parts in texts.items()]

    @property
    def diff(self) -> list[tuple[str, str]]:
        """Returns the lines with their tones."""
        lines = self.result.snapshot.diff.splitlines() if self.result.snapshot.kind == "repo" else []
        toned, in_hunk = [], False
        for line in lines[:_DIFF_LINES]:
            in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
            tone = {"+": "good", "-": "bad", "@": "info"}.get(line[:1], "") if in_hunk else "file"
            toned.append((tone, f"{line[:_LINE_CHARS]}…" if len(line) > _LINE_CHARS else line))
        if len(lines) > _DIFF_LINES:
            toned.append(("file", f"… {len(lines) - _DIFF_LINES:,} more lines, which the run's JSON has"))
        return toned

    @property
    def screenshot(self) -> str | None:
        """Returns a data URL, and only of a bitmap. An address in a trace is never fetched."""
        snapshot, slots = self.result.snapshot, self.result.evidence
        data = (snapshot.screenshot if snapshot.kind == "browser" else None) or (slots and slots.screenshot)
        return image_url(data) if data else None


def image_url(data: str) -> str | None:
    data = data.rpartition(",")[2]
    try:
        start = base64.b64decode(data[:8])
    except ValueError:
        return None
    kind = next((kind for magic, kind in _IMAGE_TYPES.items() if start.startswith(magic)), None)
    return kind and f"data:image/{kind};base64,{data}"


def details_of(score: Score) -> list[tuple[str, Any]]:
    detail = score.detail if isinstance(score.detail, dict) else {"reason": score.detail}
    return [(name, value) for name, value in detail.items() if value is not None]
