"""This module makes an ingest request from an eval file and local trace files."""

import glob
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from everdict.client.eval_file import attach_grading_files, read_document
from everdict.client.local_files import LocalFiles
from everdict.errors import BadRequest, suggest
from everdict.schemas.base import parse
from everdict.schemas.ingests import Pull, Push
from everdict.schemas.submissions import Submission


def load_ingest(
    paths: list[Path], eval_file: Path | None = None, hours: float = 24, **more: Any
) -> tuple[Push | Pull, dict[str, Path]]:
    """Returns the request, and the files to upload first. A pull that names no traces takes the last `hours`."""
    local = LocalFiles(eval_file.absolute().parent if eval_file else Path.cwd())
    document = _grading_of(eval_file, local) if eval_file else {}
    document |= {key: value for key, value in more.items() if value is not None}
    if bool(paths) == ("source" in document):
        raise BadRequest("Give either trace files, or a source: with --source, or as 'source' in the eval file.")
    if not paths:
        if not document.keys() & {"runs", "window"}:
            document["window"] = {"since": datetime.now(UTC) - timedelta(hours=hours)}
        return parse(Pull, document, str(eval_file or "")), local.uploads
    # Only a pull has anything to try again.
    document.pop("retries", None)
    files = list({file.resolve(): file for path in paths for file in _files_under(path)}.values())
    document["files"] = [local.upload(file, name) for file, name in zip(files, _names_of(files), strict=True)]
    return parse(Push, document, str(eval_file or "")), local.uploads


def _grading_of(path: Path, local: LocalFiles) -> dict[str, Any]:
    """What an eval says about running an agent has no bearing here, and its harness is only a name."""
    document = read_document(path)
    if not isinstance(document, dict):
        raise BadRequest(f"{path} must be a mapping, with keys such as 'dataset', 'graders' and 'judges'.")
    used, of_a_run = ({field.alias for field in shape.model_fields.values()} for shape in (Pull, Submission))
    if unknown := document.keys() - used - of_a_run:
        key = unknown.pop()
        raise BadRequest(f"{path}: Unknown key {key!r}. {suggest(key, map(str, used))}")
    if document.get("judges") and isinstance(document.get("budget"), dict) and "usd" in document["budget"]:
        raise BadRequest(f"{path}: budget.usd cannot limit the judges of an ingest. Use a file without it.")
    kept = {key: value for key, value in document.items() if key in used and key != "harness"}
    harness = document["harness"] if isinstance(document.get("harness"), dict) else {}
    kept["harness"] = {"id": path.stem} | {key: harness[key] for key in ("id", "version") if key in harness}
    if kept["harness"].get("version") == "latest":
        del kept["harness"]["version"]
    if isinstance(trace := harness.get("trace"), dict) and "mapping" in trace:
        kept.setdefault("mapping", trace["mapping"])
    attach_grading_files(kept, local)
    if isinstance(dataset := kept.get("dataset"), dict) and "cases" in dataset:
        dataset.setdefault("id", path.stem)
    return kept


def _files_under(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    found = sorted(path / name for name in glob.iglob("**", root_dir=path, recursive=True) if (path / name).is_file())
    if not found:
        raise BadRequest(f"There is no file {'in' if path.is_dir() else 'called'} {path}.")
    return found


def _names_of(files: list[Path]) -> list[str]:
    """Returns relative names that keep the files' places, since one may refer to the file beside it."""
    if any(file.is_absolute() or ".." in file.parts for file in files):
        files = [file.parent.resolve() / file.name for file in files]
        top = os.path.commonpath([file.parent for file in files])
        files = [file.relative_to(top) for file in files]
    return [file.as_posix() for file in files]
