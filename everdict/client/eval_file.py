"""An eval file is the body of `POST /scorecards`, except that it may name local files."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from everdict.client.local_files import LocalFiles, read_text
from everdict.core.documents import parse_json, parse_yaml
from everdict.core.text import storable
from everdict.errors import BadRequest
from everdict.schemas.base import parse
from everdict.schemas.cases import InlineDataset
from everdict.schemas.harnesses import InlineHarness
from everdict.schemas.judges import JudgeChoice
from everdict.schemas.matrix_axes import with_whole_harnesses
from everdict.schemas.scores import configs_in
from everdict.schemas.scoring import ScoreRequest
from everdict.schemas.submissions import Submission


@dataclass
class Eval:
    body: Submission
    files: dict[str, Path]
    """The files to upload first, by SHA-256."""
    sent: list[Path] = field(default_factory=list)
    """Every local file whose content goes with the request."""
    ignored: list[Path] = field(default_factory=list)
    """The files that folders and globs left out because git ignores them."""


def read_document(path: Path) -> Any:
    return _parsed(read_text(path), path)


def _parsed(text: str, path: Path) -> Any:
    document = (parse_json if path.suffix.lower() == ".json" else parse_yaml)(text, str(path))
    if document is None:
        raise BadRequest(f"{path} is empty.")
    return document


def load_judges(path: str | Path) -> list[JudgeChoice]:
    """From an eval file, a list of judges, or one judge."""
    path = Path(path)
    document = read_document(path)
    if not isinstance(document, dict) or document.keys() & {"kind", "builtin"}:
        document = {"judges": document if isinstance(document, list) else [document]}
    if not document.get("judges"):
        raise BadRequest(f"{path} has no 'judges'.")
    _attach_grader_files({"judges": document["judges"]}, LocalFiles(path.absolute().parent))
    return parse(ScoreRequest, {"judges": document["judges"]}, str(path)).judges


def load_eval(path: str | Path, **overrides: Any) -> Eval:
    """`overrides` replace keys of the file, where they are not None."""
    path = Path(path)
    document = _parsed(text := read_text(path), path)
    if not isinstance(document, dict):
        raise BadRequest(f"{path} must be a mapping with 'dataset' and 'harness'. `everdict init` writes an example.")
    document |= {key: value for key, value in overrides.items() if value is not None}
    local = LocalFiles(path.absolute().parent)
    # A Python function's interpreter is looked for from the eval's folder.
    if re.search(r"\{\{ *root *\}\}|python\W? *:\s*\W?[\w.]+:\w", text):
        document.setdefault("root", os.path.abspath(local.folder))
    try:
        # What holds the answers is kept out of the agent's files.
        private = {path.resolve(), *attach_grading_files(document, local)}
        document = _with_whole_harnesses(document)
        for harness in _items(_part(document, "matrix"), "harness") or [_part(document, "harness")]:
            _attach_harness_files({"harness": harness}, local, private)
        body = parse(Submission, document)
        for written in _harnesses_of(body):
            _require_files_sent(body, written, local)
    except OSError as error:
        raise BadRequest(f"{path}: cannot read {error.filename}: {error.strerror}.") from None
    except BadRequest as error:
        raise BadRequest(f"{path}: {error.message}", error.data) from None
    unnamed_dataset = isinstance(body.dataset, InlineDataset) and not body.dataset.id
    unnamed_harnesses = [written for written in _harnesses_of(body) if "id" not in written.model_fields_set]
    if unnamed_dataset or unnamed_harnesses:
        # Ids that come from the names of files repeat from one folder to the next.
        body.origin.folder = body.origin.folder or folder_of(path)
    for written in unnamed_harnesses:
        written.id = path.stem
    if isinstance(body.dataset, InlineDataset) and body.dataset.cases is not None:
        body.dataset.id = body.dataset.id or path.stem
    return Eval(body, local.uploads, sorted(local.sent), sorted(local.ignored - local.sent))


def _with_whole_harnesses(document: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(with_whole_harnesses(document))
    except ValueError as error:
        raise BadRequest(f"{error}.") from None


def _harnesses_of(body: Submission) -> list[InlineHarness]:
    """Returns those that the eval writes out, its matrix's included."""
    every = [body.harness, *(body.matrix or {}).get("harness", [])]
    return [harness for harness in every if isinstance(harness, InlineHarness)]


def _part(document: Any, key: str) -> dict[str, Any]:
    """Anything of the wrong type is left for validation to explain."""
    part = document.get(key) if isinstance(document, dict) else None
    return part if isinstance(part, dict) else {}


def _items(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = document.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _names(value: Any) -> list[str] | None:
    names = [value] if isinstance(value, str) else value
    return names if isinstance(names, list) and all(isinstance(name, str) for name in names) else None


def attach_grading_files(document: dict[str, Any], local: LocalFiles) -> list[Path]:
    local.datasets = set(_attach_dataset(document, local))
    return [*local.datasets, *_attach_grader_files(document, local)]


def _attach_dataset(document: dict[str, Any], local: LocalFiles) -> list[Path]:
    dataset = _part(document, "dataset")
    if isinstance(dataset.get("harbor"), str):
        from everdict.client.harbor_folders import task_files

        folder = local.folder / os.path.expanduser(dataset["harbor"])
        files = task_files(folder)
        dataset["harbor"] = [local.upload(path, name) for name, path in files.items()]
        dataset.setdefault("id", folder.resolve().name)
        return [path.resolve() for path in files.values()]
    if not isinstance(dataset.get("file"), str):
        return []
    path = local.existing(dataset["file"], "dataset.file")
    dataset["file"] = local.upload(path, path.name)
    return [path.resolve()]


def _attach_grader_files(document: dict[str, Any], local: LocalFiles) -> list[Path]:
    """A list of names becomes the {path: text} that the API takes, and a local entrypoint joins it."""
    attached: list[Path] = []
    cases = _items(_part(document, "dataset"), "cases")
    graders = [grader for owner in (document, *cases) for grader in _items(owner, "graders")]
    functions = [grader for grader in graders if "python" in grader or grader.get("id") == "python"]
    if functions or any(":" in str(grader.get("id")) for grader in graders):
        document.setdefault("root", os.path.abspath(local.folder))
    for grader in graders:
        if grader.get("id") in ("json-check", "tool-args", "weighted", "weighted-code"):
            attached += _attach_schemas(_part(grader, "config"), local)
    configs = [config for grader in graders for config in configs_in(_part(grader, "config"))]
    for config in [*configs, *_items(document, "judges")]:
        names = _names(config.get("files"))
        inline = config.get("files", {}) if names is None else {}
        entrypoint = config.get("entrypoint")
        local_entrypoint = isinstance(entrypoint, str) and os.path.isfile(local.folder / entrypoint)
        patterns = (names or []) + ([str(entrypoint)] if local_entrypoint else [])
        found = {name: path for pattern in patterns for name, path in local.matching(pattern, "graders").items()}
        if (found or names == []) and isinstance(inline, dict):
            config["files"] = {name: read_text(path) for name, path in found.items()} | inline
            local.sent.update(found.values())
        attached += [path.resolve() for path in found.values()]
    for grader in functions:
        attached += _attach_function(grader, _part(document, "harness"), local)
    return attached


def _attach_function(grader: dict[str, Any], harness: dict[str, Any], local: LocalFiles) -> list[Path]:
    """A grader runs in the interpreter of a local Python agent, unless it names its own."""
    from everdict.client.python_files import files_of_function

    config = grader.setdefault("config", {})
    if not isinstance(config, dict) or not isinstance(config.get("files", {}), dict):
        return []
    if "interpreter" in harness and "image" not in harness:
        config.setdefault("interpreter", harness["interpreter"])
    target = str(grader.get("python", config.get("function")))
    found = files_of_function(target, local, str(config.get("interpreter", "")), local.datasets)
    config["files"] = {name: read_text(path) for name, path in found.items()} | config.get("files", {})
    local.sent.update(found.values())
    return [path.resolve() for name, path in found.items() if name.endswith(".py")]


def _attach_schemas(config: dict[str, Any], local: LocalFiles) -> list[Path]:
    paths = []
    for part in configs_in(config):
        if isinstance(name := part.get("schema"), str):
            paths.append(local.existing(name, "schema"))
            part["schema"] = read_document(paths[-1])
    local.sent.update(paths)
    return [path.resolve() for path in paths]


def _attach_harness_files(document: dict[str, Any], local: LocalFiles, private: set[Path]) -> None:
    harness = _part(document, "harness")
    patterns = _names(harness.get("files", []))
    if patterns is None:
        return
    found = {n: path for pattern in patterns for n, path in local.matching(pattern, "harness.files", private).items()}
    if isinstance(target := harness.get("python"), str):
        from everdict.client.python_files import files_of_function

        found |= files_of_function(target, local, str(harness.get("interpreter", "")), private)
    if found:
        harness["files"] = [local.upload(path, name) for name, path in found.items()]


def _require_files_sent(body: Submission, harness: InlineHarness, local: LocalFiles) -> None:
    sent = {file.path for file in harness.files}
    commands = [*harness.setup, harness.command, *(service.command or "" for service in harness.services)]
    local.require_sent("\n".join(commands), sent, "The harness's command", "harness.files")
    for grader in body.graders or []:
        hidden = grader.config.get("files")
        available = sent | {os.path.normpath(name) for name in (hidden if isinstance(hidden, dict) else ())}
        if isinstance(command := grader.config.get("cmd"), str) and not grader.config.get("cwd"):
            # After the agent's command, so that a file which that writes is not taken for a missing one.
            where, setting = f"The cmd of {grader.id}", "its config.files"
            local.require_sent(f"{harness.command}\n{command}", available, where, setting)


def place_of(eval_file: Path) -> str:
    """The path from the top of its repository. Outside one, the folder that holds everdict's data is the top."""
    path = eval_file.resolve()
    tops = [folder for folder in path.parents if (folder / ".git").exists()]
    tops.append(Path(os.environ.get("EVERDICT_HOME") or ".everdict").resolve().parent)
    return storable(str(path.relative_to(tops[0]) if path.is_relative_to(tops[0]) else path))


def folder_of(eval_file: Path) -> str:
    return Path(place_of(eval_file)).parent.as_posix()
