"""A recording holds what one caller asked its models in one trial, and what they replied."""

import zlib
from datetime import datetime
from typing import NamedTuple

from everdict.schemas.base import Shape
from everdict.schemas.reuse import Waits

AGENT = "agent"
USER = "user"
CHAINED = (
    "Nothing of the agent's was reused, since it keeps its conversations at the provider "
    "(`previous_response_id` or `conversation`), where a recorded reply cannot be continued."
)


class RecordedCall(Shape):
    digest: str
    parts: list[int]
    """These are the request's parts, as places in the recording's list of them."""
    reply: str | None = None
    """This is absent if the reply may not be reused."""
    status: int = 200
    content_type: str = ""
    version: str = ""
    """This is the model that the reply names."""
    latency_ms: float = 0
    waited_ms: float = 0
    """This is the part of its latency during which no earlier call was under way."""
    abandoned: bool = False
    """The agent hung up, or its trial ended, before the reply did."""
    unanswered: bool = False
    """Nothing of the reply had come by then."""


class Recording(Shape):
    """A conversation sends its whole history with each request, so each part of a request is kept once."""

    parts: list[str] = []
    calls: list[RecordedCall] = []
    answer: str | None = None
    timed_out: bool = False
    is_cut: bool = False
    """It reached its limit, and lacks the calls after that."""

    @property
    def waits(self) -> Waits:
        longest = max((call.latency_ms for call in self.calls), default=0)
        return Waits(longest_ms=longest, total_ms=sum(call.waited_ms for call in self.calls))


class StoredRecording(NamedTuple):
    content: bytes
    recorded_at: datetime
    """This is when its oldest reply was live."""
    chained: bool = False
    """A request continued a conversation that the provider keeps."""

    @staticmethod
    def of(recording: Recording, recorded_at: datetime, chained: bool) -> "StoredRecording":
        return StoredRecording(zlib.compress(recording.to_json().encode(), 1), recorded_at, chained)

    def opened(self) -> Recording | None:
        """Returns None if it is damaged, in which case its trial is live."""
        try:
            return Recording.model_validate_json(zlib.decompress(self.content))
        except (zlib.error, ValueError):
            return None
