"""This module reads promptfoo's prompts, and writes them with everdict's placeholders."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from everdict.client.local_files import read_text
from everdict.core.documents import parse_yaml
from everdict.core.text import as_text, one_line
from everdict.datasets.assertions import NoCounterpart
from everdict.datasets.rows import chat_messages
from everdict.errors import BadRequest
from everdict.importing.source import FILE, Source, as_list, content_of, is_code
from everdict.importing.suite import Test
from everdict.importing.templates import map_texts, plain_variables, render, with_placeholders

_FILE_NAME = re.compile(r"[^\s{}]+\.(?:txt|md|j2|json|jsonl|ya?ml|csv)")
_LABEL_CHARS = 40


class Prompt(NamedTuple):
    label: str
    template: Any
    """This is text, or JSON whose texts are templates. A list is a chat."""

    @property
    def is_chat(self) -> bool:
        return isinstance(self.template, list)


def read_prompts(source: Source) -> list[Prompt]:
    written = source.config.get("prompts", ["{{prompt}}"])
    if isinstance(written, dict):
        written = [{"id": name, "label": label} for name, label in written.items()]
    prompts: list[Prompt] = []
    for item in as_list(written):
        fields = item if isinstance(item, dict) else {"raw": item}
        text = fields.get("raw") or fields.get("id")
        if not isinstance(text, str):
            raise BadRequest(f"{source.path}: a prompt must be text, or have 'raw' or 'id'.")
        try:
            if fields.get("config"):
                raise NoCounterpart("A prompt's own config has no counterpart here.")
            for label, template in _templates_in(text, source):
                prompts.append(Prompt(as_text(fields.get("label") or label), template))
        except NoCounterpart as cause:
            source.leave_out(f"The prompt {one_line(text, 60)}", str(cause))
    return prompts


def _templates_in(text: str, source: Source) -> Iterator[tuple[str, Any]]:
    is_a_name = len(text.split()) == 1 and "{{" not in text and (is_code(text) or "://" in text)
    if text.startswith("exec:"):
        raise NoCounterpart("It is a program, which is not run.")
    if not (text.startswith(FILE) or is_a_name or _FILE_NAME.fullmatch(text)):
        yield one_line(re.sub(r"\{+ *| *\}+", "", text), _LABEL_CHARS), _parsed(text)
        return
    for path in source.paths(text):
        yield from ((path.stem, template) for template in _templates_of_file(path))


def _templates_of_file(path: Path) -> list[Any]:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        raise NoCounterpart("Prompts are not read from CSV.")
    if suffix == ".jsonl":
        return [_parsed(line) for line in read_text(path).splitlines() if line.strip()]
    text = read_text(path).replace("\r\n", "\n")
    if suffix == ".txt":
        return [_parsed(part.strip()) for part in re.split(r"(?m)^[ \t]*---[ \t]*$", text) if part.strip()]
    if suffix in (".yaml", ".yml"):
        # Until a template's loops are rendered, it may not be YAML.
        with suppress(BadRequest):
            return [content_of(path)]
    return [_parsed(text)]


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError, BadRequest):
        if text.lstrip().startswith("- role:"):
            return parse_yaml(text, "A prompt")
        if isinstance(value := json.loads(text), list | dict):
            return value
    return text


class PromptWriter:
    """A template with more than plain variables is rendered for each test, into a column. Raises NoCounterpart."""

    def __init__(self, source: Source, tests: list[Test], prompt_count: int) -> None:
        self._source, self._tests = source, tests
        self._is_the_only_prompt = prompt_count == 1
        self._columns: dict[str, str] = {}
        self.variables: dict[str, None] = {}
        """These are the variables that the prompts name, in order."""

    def text(self, prompt: Prompt) -> str:
        if isinstance(prompt.template, str):
            return f"{self._option('prefix')}{self.template(prompt.template)}{self._option('suffix')}"
        return self._column(as_text(prompt.template), lambda test: self._as_json(prompt.template, test))

    def messages(self, prompt: Prompt) -> list[Any]:
        """Returns a chat API's messages, in which `{{prompt}}` stands for `text`."""
        if prompt.is_chat:
            if not all(isinstance(message, dict) for message in prompt.template):
                raise NoCounterpart("It is a list, but not of chat messages.")
            return list(map_texts(prompt.template, self.template))
        if isinstance(prompt.template, dict):
            return [{"role": "user", "content": "{{prompt}}"}]
        rendered = [_parsed(render(prompt.template, test.vars)) for test in self._tests]
        if not any(isinstance(one, list) and chat_messages(one) for one in rendered):
            return [{"role": "user", "content": "{{prompt}}"}]
        if not self._is_the_only_prompt:
            raise NoCounterpart("It builds a conversation for each test, which only a config with one prompt can.")
        self._note_rendering(prompt.template)
        for test, one in zip(self._tests, rendered, strict=True):
            test.messages = one if isinstance(one, list) else [{"role": "user", "content": as_text(one)}]
        return ["{{messages}}"]

    def template(self, text: str) -> str:
        names = plain_variables(text)
        if names is None or any(isinstance(test.vars.get(name), list) for test in self._tests for name in names):
            return self._column(text, lambda test: render(text, test.vars))
        if "_conversation" in names:
            raise NoCounterpart("It uses _conversation. Write the turns in a case's 'turns'.")
        for name in names:
            self.variables[name] = None
            for test in self._tests:
                test.columns.setdefault(name, "")
        return with_placeholders(text)

    def add_column(self, name: str, values: list[str]) -> str:
        """Returns its placeholder."""
        while any(name in test.columns for test in self._tests):
            name += "_"
        for test, value in zip(self._tests, values, strict=True):
            test.columns[name] = value
        return f"{{{{vars.{name}}}}}"

    def context_column(self) -> str:
        """promptfoo gives a program the test's variables as JSON."""
        if "context" not in self._columns:
            contexts = [as_text({"vars": test.vars}) for test in self._tests]
            self._columns["context"] = self.add_column("provider_context", contexts)
        return self._columns["context"]

    def _option(self, name: str) -> str:
        if name not in self._columns and any(test.options.get(name) for test in self._tests):
            texts = [render(as_text(test.options.get(name) or ""), test.vars) for test in self._tests]
            self._columns[name] = self.add_column(name, texts)
        return self._columns.get(name, "")

    def _column(self, template: str, rendered: Callable[[Test], str]) -> str:
        key = f"template {template}"
        if key not in self._columns:
            values = [rendered(test) for test in self._tests]
            self._columns[key] = self.add_column(f"prompt_{len(self._columns) + 1}", values)
            self._note_rendering(template)
        return self._columns[key]

    def _note_rendering(self, template: str) -> None:
        why = "It was rendered once for each test, so its text is now in the cases and not in the harness."
        self._source.differs(f"The template {one_line(template, 50)}", why)

    def _as_json(self, template: Any, test: Test) -> str:
        return json.dumps(map_texts(template, lambda text: render(text, test.vars)), ensure_ascii=False, indent=2)
