"""A harness that runs code from elsewhere on the machine would, when replayed, run today's code and hide a regression.

Other paths, such as a log's or a cache's, are the user's to vouch for.
"""

import re
from collections.abc import Iterator
from posixpath import basename

from everdict.errors import BadRequest
from everdict.schemas.harnesses import HarnessSpec
from runners.commands.interpreters import from_program
from runners.commands.scanner import Word, scan

_OUTSIDE = re.compile(r"(?:/|~|\$\{?HOME\b|file://)\S*")
_SCRIPT = re.compile(r".*\.(?:py[cz]?|[cm]?[jt]s|(?:ba)?sh|rb|pl|php|jar|go|ipynb)|file://.*")
_RUNS_ITS_OPERAND = re.compile(r"cd|source|\.|(?:ba|z|da)?sh|python[\d.]*|pip3?|node|np[mx]|yarn|pnpm|ruby|perl|make")
_SEARCH_PATH = re.compile(r"(?:PYTHONPATH|NODE_PATH|CLASSPATH|RUBYLIB|PATH)=(.*)", re.S)
_OF_THE_SYSTEM = re.compile(r"/tmp/?|/(?:usr/)?s?bin/.*|.*/s?bin(?:/(?:python[\d.]*|node|uv|(?:ba)?sh|activate)?)?")


def require_self_contained(spec: HarnessSpec) -> None:
    commands = [words for text in (spec.command, *spec.setup) for words in scan(text).commands]
    texts = [word.text for words in commands for word in words] + list(spec.params.values())
    texts += [f"{name}={value}" for name, value in spec.env.items() if isinstance(value, str)]
    code = [text for words in commands for text in _started(words)]
    code += [text.rpartition("=")[2] for text in texts if _SCRIPT.fullmatch(text)]
    code += [folder for text in texts if (found := _SEARCH_PATH.fullmatch(text)) for folder in found[1].split(":")]
    for path in code:
        if _OUTSIDE.fullmatch(path) and not _OF_THE_SYSTEM.fullmatch(path):
            raise BadRequest(
                f"harness.replayable: it runs {path}, where a replay would find today's code and so hide a "
                "regression. Put that code in harness.files, or remove 'replayable'."
            )


def _started(command: list[Word]) -> Iterator[str]:
    """Yields the wrappers' arguments, the program and, if that only runs something else, up to its first operand."""
    program = from_program(command)
    yield from (word.text for word in command[: len(command) - len(program) + 1])
    if program and _RUNS_ITS_OPERAND.fullmatch(basename(program[0].text)):
        for word in program[1:]:
            yield word.text.rpartition("=")[2]
            if not word.text.startswith("-") and word.text != "install":
                return
