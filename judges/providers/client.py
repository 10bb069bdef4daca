"""One model, asked until it answers or cannot."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from typing import Literal

from everdict.core.text import decode_output
from everdict.errors import EverdictError
from everdict.outbound.addresses import OutboundError
from everdict.outbound.http import Credential, Outbound, Response, retry_after
from everdict.schemas.judgments import JudgeCall
from everdict.schemas.model_specs import ConnectionReport, ModelSpec
from everdict.workspaces.outbound_policy import configured_policy
from judges import limits
from judges.graders.base import CannotMeasure
from judges.hosting import NoCap, Permit
from judges.masking import Redactor
from judges.providers import cut_prompts, reused
from judges.providers.apis import Answer, Api, ChatCompletions, Messages, Question
from judges.store import api_key
from runners.failures import Interrupted
from runners.reuse.requests import Request

Setback = Literal["rate_limited", "failed", "timed_out"]


class Patience:
    def __init__(self) -> None:
        self._setbacks: Counter[Setback] = Counter()

    def wait_after(self, setback: Setback, asked: float | None = None) -> float | None:
        """Seconds, or None to give up. Spread out, so that calls that were refused together do not return together."""
        self._setbacks[setback] += 1
        most = {
            "rate_limited": limits.RATE_LIMITED_TRIES,
            "failed": limits.FAILED_TRIES,
            "timed_out": limits.TIMED_OUT_TRIES,
        }
        if self._setbacks[setback] >= most[setback] or (asked or 0) > limits.LONGEST_RETRY_AFTER_SEC:
            return None
        own = min(limits.FIRST_WAIT_SEC * 2.0 ** (self._setbacks[setback] - 1), limits.LONGEST_WAIT_SEC)
        # A server that keeps asking for short waits would otherwise use up every try in a moment.
        return max(asked, own / 4) * random.uniform(1, 1.25) if asked is not None else own * random.uniform(0.75, 1.25)


_APIS: dict[str, type[Api]] = {"openai": ChatCompletions, "anthropic": Messages}
_JSON = {"content-type": "application/json", "accept": "application/json"}
_PROBE_REPLY_TOKENS = 16


class _Failed(Exception):
    def __init__(self, message: str, setback: Setback | None = None, response: Response | None = None) -> None:
        self.message = message
        self.setback = setback
        self.response = response


class ModelClient:
    """Thread-safe."""

    def __init__(self, spec: ModelSpec, key: str | None, permit: Permit, api: Api | None = None) -> None:
        self._spec = spec
        self._api = api or _APIS[spec.provider](spec)
        self._url = self._api.url
        self._has_key = key is not None
        self._permit = permit
        self._headers = [(name.lower(), value) for name, value in self._api.headers(key).items()]
        self._outbound = Outbound(configured_policy(), Credential(self._url, self._api.headers(key)))
        self._without: frozenset[str] = frozenset()

    def ask(self, question: Question, calls: list[JudgeCall], stop: threading.Event, *, patient: bool = True) -> Answer:
        """Adds each call to `calls`. Raises CannotMeasure, or Interrupted."""
        answer = self._ask(question, calls, stop, patient)
        if self._was_cut(question, answer, calls, stop):
            calls[-1].error = problem = (
                f"The model read only {answer.input_tokens:,} tokens of a prompt of {len(question.whole_text):,} "
                "characters, so its reply does not count. Give it a larger context window (for Ollama, "
                "OLLAMA_CONTEXT_LENGTH), or lower maxEvidenceChars."
            )
            raise CannotMeasure("grader_error", problem)
        return answer

    def close(self) -> None:
        self._outbound.close()

    def _was_cut(self, question: Question, answer: Answer, calls: list[JudgeCall], stop: threading.Event) -> bool:
        # The providers' own endpoints refuse a prompt that is too long.
        if self._spec.is_official or answer.input_tokens is None:
            return False
        # The signs of a cut prompt are those of chat endpoints.
        if answer.vectors:
            return False
        if cut_prompts.is_far_too_few(answer.input_tokens, question.whole_text):
            return True
        if not cut_prompts.may_be_cut(answer.input_tokens, question.whole_text):
            return False
        # The count may be a coincidence. If it is, a longer prompt gets a higher count.
        longer = question._replace(prompt=question.prompt + cut_prompts.PADDING, max_tokens=_PROBE_REPLY_TOKENS)
        recounted = self._ask(longer, calls, stop, patient=True).input_tokens
        return recounted is not None and recounted <= answer.input_tokens

    def _ask(self, question: Question, calls: list[JudgeCall], stop: threading.Event, patient: bool) -> Answer:
        patience, without = Patience(), self._without
        while True:
            try:
                answer = self._call(question, without, calls, stop)
            except _Failed as failed:
                if feature := self._blamed(failed, question, without):
                    without |= {feature}
                else:
                    self._wait(failed, patience if patient else None, stop)
            else:
                # Kept only now that it helped, so that one odd refusal does not change every later call.
                self._without |= without
                return answer

    def _call(
        self, question: Question, without: frozenset[str], calls: list[JudgeCall], stop: threading.Event
    ) -> Answer:
        body = json.dumps(self._api.body(question, without), separators=(",", ":")).encode()
        if replay := reused.current_replay.get():
            request = Request(self._url, self._headers, body, key="", is_official=self._spec.is_official)
            reply = reused.recorded_or_live(replay, request, partial(self._send, body, calls, stop), calls, _Failed)
        else:
            reply = self._send(body, calls, stop)
        return self._counted(Response(200, {}, reply), calls[-1])

    def _send(self, body: bytes, calls: list[JudgeCall], stop: threading.Event) -> bytes:
        try:
            response = self._post(body, calls, stop)
            self._counted(response, calls[-1])
        except _Failed as failed:
            calls[-1].error = failed.message
            raise
        return response.body

    def _post(self, body: bytes, calls: list[JudgeCall], stop: threading.Event) -> Response:
        with self._permit(stop):
            calls.append(call := JudgeCall(model=self._spec.model))
            started = time.monotonic()
            try:
                return self._outbound.request(
                    "POST",
                    self._url,
                    headers=_JSON,
                    body=body,
                    most_bytes=limits.RESPONSE_BYTES,
                    timeout_sec=self._spec.timeout_sec,
                    stop=stop,
                )
            except OutboundError as error:
                if error.cause == "stopped":
                    raise Interrupted from None
                setback: Setback = "timed_out" if error.cause == "timeout" else "failed"
                raise _Failed(error.message, setback if error.retryable else None) from None
            finally:
                call.latency_ms = round((time.monotonic() - started) * 1000, 1)

    def _counted(self, response: Response, call: JudgeCall) -> Answer:
        answer = self._answer(response)
        call.input_tokens, call.output_tokens, call.usd = answer.input_tokens, answer.output_tokens, self._cost(answer)
        call.cached_input_tokens = answer.cached_tokens or None
        return answer

    def _answer(self, response: Response) -> Answer:
        status = response.status
        if status == 200:
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                return self._api.answer(json.loads(decode_output(response.body)))
        said = decode_output(response.body).strip()
        if status == 200:
            # Gateways report the failure of the provider behind them like this.
            raise _Failed(f"The response is not one of the {self._spec.provider} API: {said}", "failed", response)
        setback: Setback | None = "failed" if status >= 500 or status in (408, 409) else None
        if status == 429 and "insufficient_quota" not in said:
            setback = "rate_limited"
        raise _Failed(f"The model's endpoint answered {status}.{self._hint(status)} {said}".strip(), setback, response)

    def _hint(self, status: int) -> str:
        if status in (401, 403):
            if self._has_key:
                return f" Check the secret {self._spec.key_name}."
            return " No key was sent: a baseUrl of your own gets one only if apiKeySecret names it."
        return f" Check model, baseUrl and provider ({self._spec.provider})." if status in (404, 405) else ""

    def _blamed(self, failed: _Failed, question: Question, without: frozenset[str]) -> str | None:
        if failed.response is None or failed.response.status not in (400, 422, 500, 501):
            return None
        return self._api.blamed(failed.message.lower(), question, without)

    def _wait(self, failed: _Failed, patience: Patience | None, stop: threading.Event) -> None:
        asked = retry_after(failed.response.headers) if failed.response else None
        seconds = patience.wait_after(failed.setback, asked) if patience and failed.setback else None
        if seconds is None:
            raise CannotMeasure("grader_timeout" if failed.setback == "timed_out" else "grader_error", failed.message)
        if failed.setback == "rate_limited":
            self._permit.back_off(seconds)
        if stop.wait(seconds):
            raise Interrupted

    def _cost(self, answer: Answer) -> float | None:
        prices = self._spec.prices
        if prices and prices.is_free:
            return 0
        if prices is None or answer.input_tokens is None or answer.output_tokens is None:
            return answer.usd
        return prices.usd(answer.input_tokens, answer.cached_tokens, answer.output_tokens)


def check_connection(workspace: str, spec: ModelSpec) -> ConnectionReport:
    """One small call, made as a judge would make it, but not tried again."""
    report = ConnectionReport(ok=False, provider=spec.provider, model=spec.model)
    try:
        key = api_key(workspace, spec)
    except EverdictError as error:
        return report.model_copy(update={"error": error.message})
    redactor = Redactor([key or ""])
    calls: list[JudgeCall] = []
    brief = spec.model_copy(update={"timeout_sec": min(spec.timeout_sec, limits.CONNECTION_TEST_SEC)})
    with closing(ModelClient(brief, key, NoCap())) as client:
        try:
            answer = client.ask(Question("Reply with the word OK.", 16), calls, threading.Event(), patient=False)
            report.ok, report.reply = True, redactor.kept(answer.text)
        except CannotMeasure as error:
            report.error = redactor.kept(error.detail)
    report.latency_ms = calls[-1].latency_ms
    return report
