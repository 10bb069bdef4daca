"""A model that plays the user of a conversation. It is shown only what a person in the chat would see."""

from collections.abc import Callable
from typing import Any

from everdict.errors import BadRequest, EverdictError
from everdict.pricing import PriceList
from everdict.schemas.cases import EvalCase
from everdict.schemas.conversations import STOP, SealedUser, UserSpec
from everdict.schemas.judgments import JudgeCall
from everdict.schemas.model_specs import ModelPrices
from everdict.schemas.trace import Cost, LlmCall, Usage, usage_of
from judges import limits
from judges.graders.base import CannotMeasure
from judges.graders.columns import case_value
from judges.graders.matching.reasoning import without_reasoning
from judges.hosting import NoCap
from judges.providers import reused
from judges.providers.apis import Answer, Question
from judges.store import api_key, seal_model
from runners.commands.placeholders import PLACEHOLDER, fill, refuse_misspelt, require_known, require_values
from runners.failures import TrialError
from runners.job import Job
from runners.reuse.replay import Replay, Replayed

_KNOWN = ("task", "case_id")
_WHERE = "user.instructions"
# Changing these words changes every simulated user, so change them with care.
_ROLE = (
    "You are a person who is chatting with an AI agent. Write only your next message to it, briefly, as that person "
    "would. Never answer for the agent. Tell it what it asks for only if the description below gives it, and invent "
    "nothing.\n\nWho you are and what you want:\n{instructions}\n\n"
    "Once you have what you wanted, or it is clear that you will not get it, reply with {stop} and nothing else."
)
# Several APIs and chat templates refuse a conversation that the model itself opens.
_GREETING = "Hello, how can I help you?"
_SILENCE = "(no reply)"


def seal_user(workspace: str, spec: UserSpec) -> SealedUser:
    """Raises BadRequest for a user that could not run."""
    refuse_misspelt(spec.instructions, _WHERE)
    names = PLACEHOLDER.findall(spec.instructions)
    if "expected" in names:
        raise BadRequest(f"{_WHERE}: a simulated user never sees the expected answer. Use a column of its own.")
    require_known(names, _KNOWN, _WHERE)
    try:
        model = seal_model(workspace, spec.model, spec.provider)
        api_key(workspace, model.spec)
    except EverdictError as error:
        raise type(error)(f"user.model: {error.message}", error.data) from None
    if spec.provider and model.spec.provider != spec.provider:
        raise BadRequest(f"user.provider is {spec.provider}, but its model says {model.spec.provider}.")
    return SealedUser(model=model, instructions=spec.instructions, max_turns=spec.max_turns)


def check_case(user: SealedUser, case: EvalCase) -> None:
    """Raises BadRequest if the user could not play this case."""
    require_values(PLACEHOLDER.findall(user.instructions), case)
    if not _instructions_for(user, case).strip():
        raise BadRequest(f"The case {case.id!r} leaves {_WHERE} empty.")
    if len(case.turns) >= user.max_turns:
        raise BadRequest(f"The case {case.id!r} has more scripted turns than user.maxTurns ({user.max_turns}) allows.")


def _instructions_for(user: SealedUser, case: EvalCase) -> str:
    return fill(user.instructions, _KNOWN, lambda name: case_value(case, name))


class UserModel:
    """All that the trials of a scorecard share. `mask` hides the secrets that an agent may repeat."""

    def __init__(
        self, sealed: SealedUser, key: str | None, prices: ModelPrices | None, mask: Callable[[str], str]
    ) -> None:
        from judges.providers.client import ModelClient

        self.sealed, self.mask = sealed, mask
        self.client = ModelClient(sealed.model.spec, key, NoCap())
        self.prices = PriceList(prices, sealed.model.spec)


class SimulatedUser:
    """It serves one trial."""

    def __init__(self, model: UserModel, job: Job) -> None:
        self.max_turns = model.sealed.max_turns
        self._model, self._spec, self._stop = model, model.sealed.model.spec, job.stop
        self._system = _ROLE.format(instructions=_instructions_for(model.sealed, job.case), stop=STOP)
        self._chosen_limit = self._spec.params.max_tokens
        self._calls: list[JudgeCall] = []
        self.replay: Replay | None = None

    @property
    def usage(self) -> Usage | None:
        self._model.prices.price_judge_calls(self._calls, self._spec.url)
        paid = [call for call in self._calls if not call.reused and (call.usd is not None or call.unpriced)]
        costs = [Cost(input_tokens=call.input_tokens, output_tokens=call.output_tokens, usd=call.usd) for call in paid]
        return usage_of([LlmCall(kind="llm_call", cost=cost) for cost in costs])

    def finish_replay(self) -> Replayed:
        self._model.prices.price_judge_calls(self._calls, self._spec.url)
        return reused.finish(self.replay, self._calls)

    def next_message(self, messages: list[dict[str, Any]]) -> str:
        *history, (_, newest) = self._as_it_sees(messages)
        question = Question(
            newest, self._chosen_limit or limits.REPLY_TOKENS, system=self._system, history=tuple(history)
        )
        for _ in range(limits.ASKS):
            try:
                with reused.replaying(self.replay):
                    answer = self._model.client.ask(question, self._calls, self._stop)
            except CannotMeasure as error:
                raise TrialError("USER_FAILED", f"The simulated user failed. {error.detail}") from None
            # Its reasoning would tell the agent the instructions.
            said = without_reasoning(answer.text).strip()
            problem = _problem_with(answer, said, question.max_tokens)
            if problem is None:
                return said
            if answer.cut_off:
                question = question._replace(max_tokens=self._chosen_limit or limits.REPLY_TOKENS_AFTER_A_CUT)
        raise TrialError("USER_FAILED", f"The simulated user failed. {problem}")

    def _as_it_sees(self, messages: list[dict[str, Any]]) -> list[tuple[str, str]]:
        """Swaps the roles, and leaves out the agent's system prompt, reasoning, tool calls and tool results."""
        seen = [("user", _GREETING)]
        for message in messages:
            if message["role"] == "user":
                role, text = "assistant", message["content"]
            elif message["role"] == "assistant" and not (message.get("tool_calls") or message.get("function_call")):
                role, text = "user", self._model.mask(without_reasoning(message["content"])).strip() or _SILENCE
            else:
                continue
            if seen[-1][0] == role:
                text = f"{seen.pop()[1]}\n\n{text}"
            seen.append((role, text))
        return seen


def _problem_with(answer: Answer, said: str, max_tokens: int) -> str | None:
    if answer.cut_off:
        return f"Its message was cut off at the limit of {max_tokens:,} tokens (params.maxTokens)."
    if answer.refused:
        return "The model or its provider refused to answer."
    return None if said else "Its message is empty."
