"""A promptfoo config and the files that it names, with a list of all that does not carry over as it is."""

import glob
import os
from pathlib import Path
from typing import Any

from everdict.client.eval_file import read_document
from everdict.client.local_files import LocalFiles, read_text
from everdict.core.documents import parse_records, tidy, with_numbers
from everdict.datasets.assertions import NoCounterpart
from everdict.errors import BadRequest
from everdict.schemas.imports import ImportNote

FILE = "file://"
_DOCUMENTS = (".json", ".yaml", ".yml")
_CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".rb", ".sh")
_MEDIA = (".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".mp3", ".wav", ".mp4", ".xlsx")


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.absolute().parent
        if is_code(path.name):
            raise BadRequest(f"{path} is a program, which is not run. Write the config as YAML or JSON.")
        document = with_numbers(read_document(path))
        if not isinstance(document, dict) or not document.keys() & {"providers", "targets"}:
            raise BadRequest(f"{path} is not a promptfoo config: it has no 'providers'.")
        try:
            self.config: dict[str, Any] = tidy(_with_references(document, document, {}))
        except (RecursionError, ValueError):
            raise BadRequest(f"{path}: its $ref entries refer to themselves, or stand for too much.") from None
        self.left_out: dict[tuple[str, str], ImportNote] = {}
        self.differences: dict[tuple[str, str], ImportNote] = {}

    def leave_out(self, what: str, why: str, case_id: str | None = None) -> None:
        _note(self.left_out, what, why, case_id)

    def differs(self, what: str, why: str) -> None:
        _note(self.differences, what, why, None)

    def variable(self, name: str) -> str | None:
        """Returns a variable as promptfoo would see it. It must be no secret, since its value is written down."""
        value = mapping(self.config.get("env"), "env").get(name) or os.environ.get(name)
        return str(value) if value else None

    def paths(self, reference: str) -> list[Path]:
        """Returns the files of a name or a glob. Raises NoCounterpart if only promptfoo could read them."""
        name, folder = reference.removeprefix(FILE), self.folder
        if "://" in name:
            raise NoCounterpart(f"{name} is not a local file, and is not fetched.")
        if is_code(name):
            raise NoCounterpart(f"{name} is a program, which is not run.")
        if name.lower().partition("#")[0].endswith(_MEDIA):
            raise NoCounterpart(f"{name} is not a text file.")
        if glob.has_magic(name) and (found := sorted(glob.glob(name, root_dir=folder, recursive=True))):
            return [folder / one for one in found]
        return [LocalFiles(folder).existing(name, str(self.path))]

    def loaded(self, value: Any) -> Any:
        """Returns the content of a `file://` value, and any other value as it is."""
        if not (isinstance(value, str) and value.startswith(FILE)):
            return value
        contents = [content_of(path) for path in self.paths(value)]
        return contents[0] if len(contents) == 1 else [item for content in contents for item in as_list(content)]


def content_of(path: Path) -> Any:
    if path.suffix.lower() in _DOCUMENTS:
        return with_numbers(read_document(path))
    if path.suffix.lower() == ".jsonl":
        return parse_records(read_text(path), str(path))
    return read_text(path).replace("\r\n", "\n").strip()


def is_code(name: str) -> bool:
    """A function's name may follow, as in `tests.py:generate`."""
    return name.endswith(_CODE) or name.rpartition(":")[0].endswith(_CODE)


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def mapping(value: Any, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise BadRequest(f"{where} must be a mapping of keys to values.")
    return value or {}


def _note(notes: dict[tuple[str, str], ImportNote], what: str, why: str, case_id: str | None) -> None:
    note = notes.setdefault((what, why), ImportNote(what=what, why=why))
    if case_id and case_id not in note.case_ids[-1:]:
        note.case_ids.append(case_id)


def _with_references(value: Any, root: dict[str, Any], resolved: dict[str, Any]) -> Any:
    """A `$ref` that leads nowhere in the config belongs to a JSON Schema, and stays."""
    if isinstance(value, list):
        return [_with_references(item, root, resolved) for item in value]
    if not isinstance(value, dict):
        return value
    rest = {key: _with_references(item, root, resolved) for key, item in value.items()}
    pointer = value.get("$ref")
    if not (isinstance(pointer, str) and pointer.startswith("#/")):
        return rest
    if pointer not in resolved:
        target: Any = root
        for step in pointer[2:].split("/"):
            target = target.get(step) if isinstance(target, dict) else None
        resolved[pointer] = _with_references(target, root, resolved)
    target = resolved[pointer]
    if target is None:
        return rest
    del rest["$ref"]
    return target | rest if isinstance(target, dict) else target
