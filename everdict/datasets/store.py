"""This module stores datasets in the registry."""

import ast
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from django.db import transaction

from everdict.core import limits
from everdict.core.digests import SequenceDigest, canonical_json, content_digest, text_digest
from everdict.core.ids import is_derived
from everdict.datasets.cases import read_cases
from everdict.datasets.files import file_rows, listed_rows
from everdict.datasets.names import searchable_words
from everdict.datasets.tables import Row
from everdict.datasets.values import refuse_misplaced_keys
from everdict.errors import BadRequest, TooLarge
from everdict.models import Case, Entry
from everdict.registry import entries
from everdict.schemas.cases import DatasetContent, DatasetDocument, EvalCase
from everdict.schemas.harnesses import Environment
from everdict.schemas.registry import UploadedFile
from everdict.storage.blobs import find_blobs, open_blob
from everdict.storage.database import insert_rows
from everdict.workspaces.access import Caller

KIND = "dataset"
AD_HOC = "_adhoc"
_NAMED_CASE = re.compile(r"""\b([Tt]he case) ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


@dataclass
class StagedDataset:
    """A dataset waits in a temporary file once it is read and checked, so that reading holds no database lock."""

    document: DatasetDocument
    spool: IO[bytes]

    def rows(self) -> Iterator[tuple[str, str, str, str]]:
        """Yields each case's id, digest, grading digest and document."""
        return (row for _, row in self._placed_rows())

    def place_of(self, case_id: str) -> str | None:
        return next((where for where, row in self._placed_rows() if row[0] == case_id), None)

    def _placed_rows(self) -> Iterator[tuple[str, tuple[str, str, str, str]]]:
        self.spool.seek(0)
        return (pickle.load(self.spool) for _ in range(self.document.case_count))


@contextmanager
def staged(workspace: str, content: DatasetContent) -> Iterator[StagedDataset]:
    """Graders, harnesses and runtimes know only a case's id. An error of theirs gains the case's place here."""
    with staged_cases(_cases(workspace, content), content.description) as dataset:
        try:
            yield dataset
        except BadRequest as error:
            if content.harbor is not None:
                raise
            raise BadRequest(_with_place(error.message, dataset), error.data) from None


def _with_place(message: str, dataset: StagedDataset) -> str:
    named = _NAMED_CASE.search(message)
    if named is None:
        return message
    case_id = ast.literal_eval(named[2])
    where = dataset.place_of(case_id)
    if where is None:
        return message
    if is_derived(case_id):
        message = message.removeprefix(f"{named[0]}: ").replace(named[0], named[1])
    return f"{where}: {message}"


@contextmanager
def staged_cases(cases: Iterable[tuple[str, EvalCase]], description: str | None = None) -> Iterator[StagedDataset]:
    digest, count = SequenceDigest(), 0
    with tempfile.TemporaryFile() as spool:
        for where, case in cases:
            text = canonical_json(case)
            if len(text) > limits.CASE_BYTES:
                raise TooLarge(f"{where}: a case may hold at most {limits.in_mib(limits.CASE_BYTES)}.")
            digests = case_digests(case) if case.graders else (text_digest(text), "")
            pickle.dump((where, (case.id, *digests, text)), spool)
            digest.add("".join(digests))
            count += 1
        document = DatasetDocument(description=description, case_count=count, cases_digest=str(digest))
        yield StagedDataset(document, spool)


def case_digests(case: EvalCase) -> tuple[str, str]:
    """Content and grading are sealed apart, since a run-time grading plan replaces only the second."""
    return content_digest(case.model_copy(update={"graders": []})), content_digest(case.graders) if case.graders else ""


def _cases(workspace: str, content: DatasetContent) -> Iterator[tuple[str, EvalCase]]:
    file = content.file
    if content.harbor is not None:
        return _harbor_cases(workspace, content.harbor, content.env)
    if file is None:
        for where, row in listed_rows(content.cases, "dataset.cases"):
            refuse_misplaced_keys(row, where)
        # In a file, `image` may well be a picture; written inline it is the case's container image.
        has_image = any("image" in case for case in content.cases or [])
        fields = content.fields.model_copy(update={"image": content.fields.image or ("image" if has_image else None)})
        return read_cases(lambda: listed_rows(content.cases, "dataset.cases"), "dataset.cases", fields)
    [blob] = find_blobs(workspace, [file])

    def rows() -> Iterator[Row]:
        with open_blob(blob) as opened:
            yield from file_rows(opened, file.path, content.fields, content.sheet)

    return read_cases(rows, file.path, content.fields)


def _harbor_cases(workspace: str, files: list[UploadedFile], allowed: Environment) -> Iterator[tuple[str, EvalCase]]:
    from everdict.datasets.harbor import harbor_cases

    if len(files) > limits.HARBOR_FILES:
        raise TooLarge(f"dataset.harbor has more than {limits.HARBOR_FILES:,} files.")
    blobs = {blob.sha256: blob for blob in find_blobs(workspace, files)}

    def read(file: UploadedFile) -> bytes:
        if blobs[file.blob].size > limits.CASE_BYTES:
            raise TooLarge(f"{file.path} is over the limit of {limits.in_mib(limits.CASE_BYTES)}.")
        with open_blob(blobs[file.blob]) as opened:
            return opened.read()

    return harbor_cases(files, {digest: blob.size for digest, blob in blobs.items()}, read, allowed)


@transaction.atomic
def register_dataset(caller: Caller, name: str, version: str | None, dataset: StagedDataset) -> Entry:
    entry, created = entries.register(caller, KIND, name, version, dataset.document)
    if created:
        columns = ["dataset_id", "key", "digest", "grading_digest", "document", "words"]
        insert_rows(Case, columns, ((entry.pk, *row, searchable_words(row[3])) for row in dataset.rows()))
    return entry
