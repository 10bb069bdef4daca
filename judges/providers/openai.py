"""Chat completions, as OpenAI and the many servers that imitate it speak them."""

from typing import Any

from everdict.core.tokens import output_with_reasoning
from judges.providers.base import Answer, Api, Question, count, mapping


class ChatCompletions(Api):
    path = "/chat/completions"

    def body(self, question: Question, without: frozenset[str]) -> dict[str, Any]:
        content: Any = question.prompt
        if image := question.screenshot:
            picture = {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{image.data}"}}
            content = [picture, {"type": "text", "text": question.prompt}]
        # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
        limit = "max_completion_tokens" if self.spec.is_official or "max_tokens" in without else "max_tokens"
        body = {
            "model": self.spec.model,
            "messages": [{"role": "user", "content": content}],
            limit: question.max_tokens,
        }
        if question.schema and "schema" not in without:
            described = {"name": "verdict", "strict": True, "schema": question.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body if "temperature" in without else body | {"temperature": self.spec.params.temperature or 0}

    def blamed(self, complaint: str, question: Question, without: frozenset[str]) -> str | None:
        if "max_completion_tokens" in complaint and not self.spec.is_official and "max_tokens" not in without:
            return "max_tokens"
        # A temperature that the user chose is never dropped.
        if "temperature" in complaint and self.spec.params.temperature is None and "temperature" not in without:
            return "temperature"
        return super().blamed(complaint, question, without)

    def answer(self, body: Any) -> Answer:
        choice, usage = body["choices"][0], mapping(body.get("usage"))
        message, cost = choice["message"], usage.get("cost")
        text = message.get("content") or message.get("refusal") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        prompt, completion, total = (count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
        return Answer(
            text=text,
            cut_off=choice.get("finish_reason") == "length",
            refused=bool(message.get("refusal")) or choice.get("finish_reason") in ("content_filter", "error"),
            input_tokens=prompt,
            cached_tokens=count(mapping(usage.get("prompt_tokens_details")).get("cached_tokens")) or 0,
            output_tokens=output_with_reasoning(prompt, completion, total),
            usd=cost if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
        )
