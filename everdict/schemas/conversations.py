"""These shapes describe a simulated user, and how a conversation of several turns went."""

from typing import Literal

from pydantic import Field

from everdict.core import limits
from everdict.core.digests import content_digest
from everdict.schemas.base import Count, Positive, Shape
from everdict.schemas.judges import ModelBinding, SealedModel
from everdict.schemas.model_specs import ModelRef, Provider, Words
from everdict.schemas.trace import Usage

STOP = "###STOP###"
Ending = Literal["script", "user", "maxTurns", "failure"]


class UserSpec(Shape):
    """A model that plays the user. The task is its first message, and it ends the conversation with ###STOP###."""

    model: ModelBinding
    provider: Provider | None = Field(default=None, description="Of a model that is given by its name alone.")
    instructions: Words = Field(description="Who the user is and what they want. It may use `{{vars.COLUMN}}`.")
    max_turns: Positive = Field(default=10, le=limits.TURNS, description="The most replies that the agent gives.")


class SealedUser(Shape):
    model: SealedModel
    instructions: str
    max_turns: int

    @property
    def digest(self) -> str:
        """Covers what decides its messages, so that a new price or another key does not make it another user."""
        spec = self.model.spec
        return content_digest([spec.provider, spec.url, spec.model, spec.params, self.instructions, self.max_turns])

    @property
    def choice(self) -> UserSpec:
        """Returns the request that would seal this user again."""
        ref = self.model.ref
        model = ModelRef(ref=ref.id, version=ref.version) if ref else self.model.spec
        return UserSpec(model=model, instructions=self.instructions, max_turns=self.max_turns)


class Conversation(Shape):
    turns: Count = Field(description="How many messages the agent was given, one after another.")
    ended_by: Ending
    user_usage: Usage | None = Field(default=None, description="The simulated user's, which is not the agent's.")


class ConversationSummary(Shape):
    trials: int = 0
    turns: int = Field(default=0, description="Of all those trials together.")
    reached_max_turns: int = 0
    user_usage: Usage | None = None

    def add(self, conversation: Conversation) -> None:
        self.trials += 1
        self.turns += conversation.turns
        if conversation.ended_by == "maxTurns":
            self.reached_max_turns += 1
        if used := conversation.user_usage:
            self.user_usage = self.user_usage + used if self.user_usage else used
