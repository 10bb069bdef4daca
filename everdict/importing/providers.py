"""This module gives the harness for one of promptfoo's providers and one prompt. Each function raises NoCounterpart."""

import json
import os
import re
import shlex
from contextlib import suppress
from importlib.resources import files
from typing import Any

from everdict.client.local_files import read_text
from everdict.datasets.assertions import SCRIPT_FILE, NoCounterpart
from everdict.errors import BadRequest
from everdict.importing.models import CONNECTION_KEYS, ENVIRONMENT_VARIABLE, Provider, model_of, with_variables
from everdict.importing.prompts import Prompt, PromptWriter
from everdict.importing.source import FILE, Source, mapping
from everdict.importing.templates import VARIABLE, map_texts, plain_variables

Harness = dict[str, Any]

_SENT_AS_THEY_ARE = """temperature max_tokens max_completion_tokens top_p top_k frequency_penalty presence_penalty stop
    stop_sequences seed response_format tools tool_choice reasoning_effort thinking"""
_REFUSES_TEMPERATURE = re.compile(r"(?:^|/)(?:o\d|gpt-[5-9])")
_HTTP_KEYS = ("url", "method", "headers", "body", "transformResponse", "responseParser", "maxRetries")
_PATH_IN_A_REPLY = re.compile(r"(?:json|data)\.?((?:\.?[A-Za-z_]\w*|\[\d+\])+)")
_TEXT_OR_CALLS = "choices[0].message.content || choices[0].message.tool_calls"
_PROMPT = re.compile(r"\{\{ *prompt *\}\}")


class HarnessWriter:
    def __init__(self, source: Source, prompts: PromptWriter) -> None:
        self._source, self._prompts = source, prompts
        self.adapters: dict[str, str] = {}
        """These are the programs, by name, that are to be written beside the eval."""

    def harness(self, provider: Provider, prompt: Prompt) -> Harness:
        if provider.id == "echo":
            harness: Harness = {"command": "printf %s {{prompt}}"}
        elif provider.id.startswith("exec:"):
            harness = self._command(provider)
        elif script := SCRIPT_FILE.fullmatch(re.sub("^python:", FILE, provider.id)):
            harness = self._script(provider, script[1], script[2])
        elif provider.id in ("http", "https") or provider.id.startswith(("http://", "https://")):
            harness = self._http(provider, prompt)
        else:
            harness = self._chat(provider, prompt)
        if "python" in harness or "{{prompt}}" in json.dumps(harness):
            harness["params"] = {"prompt": self._prompts.text(prompt)} | harness.get("params", {})
        if "url" in harness and not re.search(r"\{\{(?:vars\.|messages)", json.dumps(harness)):
            # A request that holds nothing of its case is refused, since that is usually a mistake.
            harness["frontDoor"]["request"].setdefault("headers", {})["X-Case"] = "{{case_id}}"
        return harness

    def _chat(self, provider: Provider, prompt: Prompt) -> Harness:
        model, config = model_of(provider, self._source), provider.config
        messages = self._prompts.messages(prompt)
        body: dict[str, Any] = {"model": "{{model}}", "messages": messages}
        headers = self._headers(config.get("headers"), provider)
        if model.vendor == "anthropic":
            url, body["max_tokens"] = f"{model.url.removesuffix('/v1')}/v1/messages", 1024
            headers["anthropic-version"] = "2023-06-01"
            if model.key_secret:
                headers["x-api-key"] = {"secretRef": model.key_secret}
            if system := [one for one in messages if isinstance(one, dict) and one.get("role") == "system"]:
                body["system"] = "\n\n".join(str(one.get("content")) for one in system)
                body["messages"] = [one for one in messages if one not in system]
        else:
            url = f"{model.url}/chat/completions"
            if model.key_secret:
                headers.setdefault("apiKeySecret", model.key_secret)
            if not _REFUSES_TEMPERATURE.search(model.name):
                body["temperature"] = 0
        for key, value in config.items():
            if key in _SENT_AS_THEY_ARE.split():
                body[key] = map_texts(map_texts(value, self._source.loaded), self._prompts.template)
            elif key not in (*CONNECTION_KEYS, "headers", "passthrough"):
                self._source.leave_out(f"The setting {key} of {provider.id}", "It is not sent.")
        body |= mapping(config.get("passthrough"), "passthrough")
        harness = _service(url, headers, {"bodyTemplate": body})
        harness["model"] = model.name
        if "tools" in body and model.vendor == "anthropic":
            raise NoCounterpart("Tools are carried over only for OpenAI's API.")
        if "tools" in body:
            # promptfoo grades the calls of a reply that has no text.
            harness["frontDoor"]["answer"] = _TEXT_OR_CALLS
        return harness

    def _http(self, provider: Provider, prompt: Prompt) -> Harness:
        config = provider.config
        if unknown := config.keys() - set(_HTTP_KEYS):
            raise NoCounterpart(f"Its setting {min(unknown)} has no counterpart here.")
        url = with_variables(str(config.get("url") or provider.id), self._source)
        method, body = str(config.get("method", "POST")).upper(), self._source.loaded(config.get("body"))
        if isinstance(body, str):
            with suppress(ValueError):
                body = json.loads(body)
        if method != "POST" or "{{" in url or not isinstance(body, dict | list):
            raise NoCounterpart("Only a POST of JSON to a fixed URL is carried over. Write others with frontDoor.")
        request = {"bodyTemplate": map_texts(body, lambda text: self._in_a_body(text, prompt))}
        harness = _service(url, self._headers(config.get("headers"), provider), request)
        if transform := config.get("transformResponse") or config.get("responseParser"):
            paths = [_PATH_IN_A_REPLY.fullmatch(part.strip()) for part in str(transform).split("||")]
            if None in paths:
                raise NoCounterpart("Its transformResponse is more than a path, such as json.answer.")
            harness["frontDoor"]["answer"] = " || ".join(path[1] for path in paths if path)
        else:
            why = "Of a reply that is JSON, only the answer is graded. To choose it, set frontDoor.answer."
            self._source.differs(f"The provider {url}", why)
        return harness

    def _in_a_body(self, text: str, prompt: Prompt) -> Any:
        if _PROMPT.fullmatch(text) and prompt.is_chat:
            return self._prompts.messages(prompt)
        if plain_variables(text) is None:
            raise NoCounterpart("Its body has a filter, a loop or an environment variable.")
        return VARIABLE.sub(
            lambda found: "{{prompt}}" if found[1] == "prompt" else self._prompts.template(found[0]), text
        )

    def _headers(self, written: Any, provider: Provider) -> dict[str, Any]:
        """A bearer token is returned under `apiKeySecret`. No secret's value is copied."""
        headers: dict[str, Any] = {}
        for name, value in mapping(written, "headers").items():
            text = str(value)
            is_bearer = name.lower() == "authorization" and text.startswith("Bearer ")
            if named := ENVIRONMENT_VARIABLE.fullmatch(text.removeprefix("Bearer ") if is_bearer else text):
                secret = named[1]
            elif re.search("auth|key|token|secret|cookie", name.lower()) or ENVIRONMENT_VARIABLE.search(text):
                secret = "AGENT_" + re.sub(r"\W", "_", name).upper()
                self._source.differs(f"The header {name} of {provider.id}", f"It is not copied. Set {secret}.")
            else:
                headers[name] = self._prompts.template(text)
                continue
            headers |= {"apiKeySecret": secret} if is_bearer else {name: {"secretRef": secret}}
        return headers

    def _command(self, provider: Provider) -> Harness:
        try:
            words = shlex.split(provider.id.removeprefix("exec:"))
        except ValueError as error:
            raise NoCounterpart(f"Its command cannot be read: {error}.") from None
        return self._program(provider, words, shlex.quote(json.dumps({"config": provider.config})))

    def _program(self, provider: Provider, words: list[str], options: str) -> Harness:
        """It runs in the config's folder, as under promptfoo. `files` makes an edit to it a new version."""
        local = [word for word in words if _is_inside(word) and os.path.isfile(self._source.folder / word)]
        code = " ".join([*words, *map(self._text_of, local)])
        context = self._prompts.context_column() if "vars" in code else "'{}'"
        self._note_environment(provider)
        harness: Harness = {"command": f"cd {{{{root}}}} && {shlex.join(words)} {{{{prompt}}}} {options} {context}"}
        return harness | {"files": local} if local else harness

    def _script(self, provider: Provider, path: str, function: str | None) -> Harness:
        if not os.path.isfile(self._source.folder / path):
            raise NoCounterpart(f"There is no file {path}.")
        options = json.dumps({"id": provider.id, "config": provider.config})
        if not path.endswith(".py"):
            adapter = self._adapter("provider.cjs", "everdict_provider.cjs")
            harness = self._program(provider, ["node", adapter, path], shlex.quote(options))
            return harness | {"files": sorted({adapter, *harness.get("files", ())})}
        module = os.path.normpath(path).removesuffix(".py").replace("/", ".")
        if not all(part.isidentifier() for part in module.split(".")):
            raise NoCounterpart(f"{path} cannot be imported as a module from the config's folder.")
        name = f"everdict_{module.replace('.', '_')}{f'_{function}' if function else ''}"
        self._adapter("provider.py", f"{name}.py", MODULE=module, FUNCTION=function or "call_api")
        self._note_environment(provider)
        params = {"options": options}
        if "vars" in self._text_of(path):
            params["context"] = self._prompts.context_column()
        return {"python": f"{name}:answer", "params": params}

    def _adapter(self, template: str, name: str, **words: str) -> str:
        text = files(__package__).joinpath(f"{template}.in").read_text()
        self.adapters[name] = re.sub("MODULE|FUNCTION", lambda found: words[found[0]], text)
        return name

    def _note_environment(self, provider: Provider) -> None:
        why = "It gets no variables of yours but those in harness.env, such as KEY: {secretRef: KEY}."
        self._source.differs(f"The provider {provider.id}", why)

    def _text_of(self, name: str) -> str:
        try:
            return read_text(self._source.folder / name)
        except BadRequest:
            # A compiled program may read anything.
            return "vars"


def _is_inside(path: str) -> bool:
    return not os.path.isabs(path) and ".." not in os.path.normpath(path).split("/")


def _service(url: str, headers: dict[str, Any], request: dict[str, Any]) -> Harness:
    harness: Harness = {"kind": "service", "url": url}
    if "apiKeySecret" in headers:
        harness["apiKeySecret"] = headers.pop("apiKeySecret")
    return harness | {"frontDoor": {"request": request | {"headers": headers} if headers else request}}
