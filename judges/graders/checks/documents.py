"""Finding the documents that an agent retrieved: in its answer, in a retriever's spans, or in its tools' results."""

import re
from typing import Any, NamedTuple

from everdict.core.dot_paths import value_at
from everdict.core.text import as_text
from everdict.schemas.judges import DocumentSource
from everdict.schemas.trace import Span, TraceEvent
from ingest.values import decoded
from judges.graders.checks.json_values import json_object
from judges.graders.traces import calls_of

NOT_FOUND = (
    "What the agent retrieved is not known. It can answer with JSON that has 'documents', or trace a retriever's "
    "span. Or say where to look, with {field: PATH} or {tool: NAME}."
)
_LISTS = ("documents", "contexts", "context", "retrieved_contexts", "retrieval_context", "retrieved", "chunks", "docs")
# In an answer these may be only what it cites, so they count for a retriever's own output alone.
_LISTS_OF_A_RETRIEVER = (*_LISTS, "results", "matches", "hits", "sources", "output")
_NAMES = ("id", "doc_id", "document_id", "source", "url", "doc_uri")
_TEXTS = ("text", "content", "page_content", "pageContent")
_RETRIEVERS = ("retriever", "retrieval")
_KIND_KEYS = """openinference.span.kind mlflow.spanType langfuse.observation.type langsmith.span.kind
    gen_ai.operation.name"""
_OUTPUT_KEYS = """gen_ai.retrieval.documents retrieval.documents mlflow.spanOutputs langfuse.observation.output
    everdict.output output.value gen_ai.completion output"""
_NUMBERED = re.compile(r"retrieval\.documents\.(\d{1,9})\.document\.(\w+)")


class Document(NamedTuple):
    names: tuple[str, ...]
    """These are its id and its source, if it has them."""
    text: str

    @property
    def label(self) -> str:
        return self.names[0] if self.names else self.text


def retrieved(source: DocumentSource | None, answer: str | None, trace: list[TraceEvent]) -> list[Document] | None:
    """Returns them best first, or None if nothing says what was retrieved, which is not the same as nothing."""
    if source and source.tool:
        return from_tool(source.tool, trace)
    found = from_answer(source.field if source else None, answer)
    return found if found is not None or source else _from_spans(trace)


def from_answer(path: str | None, answer: str | None) -> list[Document] | None:
    fields = json_object(answer or "")
    value = value_at(fields, path) if path else _first(fields, _LISTS)
    return None if value is None else documents_in(value)


def from_tool(name: str, trace: list[TraceEvent]) -> list[Document] | None:
    calls = calls_of(name, trace)
    documents, results = [], 0
    # Agents reuse ids, so a result belongs to the last call before it that has its id.
    is_wanted: dict[str | None, bool] = {}
    for event in trace:
        if event.kind == "tool_call":
            is_wanted[event.id] = any(event is call for call in calls)
        elif event.kind == "tool_result" and is_wanted.get(event.id) and event.output is not None:
            results += 1
            if event.ok:
                documents += documents_in(event.output)
    return documents if results >= len(calls) else None


def _from_spans(trace: list[TraceEvent]) -> list[Document] | None:
    spans = [event for event in trace if event.kind == "span" and _is_a_retriever(event)]
    ids = {span.span_id for span in spans} - {None}
    # A retriever may be made of others, and only its own result reaches the model.
    outputs = [_output_of(span.attributes or {}) for span in spans if span.parent_id not in ids]
    if not outputs or None in outputs:
        return None
    return [document for output in outputs for document in documents_in(output)]


def _is_a_retriever(span: Span) -> bool:
    kinds = (str((span.attributes or {}).get(key)).strip('"').lower() for key in _KIND_KEYS.split())
    return any(kind in _RETRIEVERS for kind in kinds)


def _output_of(attributes: dict[str, Any]) -> Any:
    numbered: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := _NUMBERED.fullmatch(key):
            numbered.setdefault(int(found[1]), {})[found[2]] = value
    if numbered:
        return [numbered[number] for number in sorted(numbered)]
    return _first(attributes, _OUTPUT_KEYS.split())


def documents_in(value: Any) -> list[Document]:
    value = decoded(value)
    if isinstance(inner := _first(value, _LISTS_OF_A_RETRIEVER), list):
        value = inner
    items = value if isinstance(value, list) else [value]
    return [_document(item) for item in items if item not in (None, "")]


def _document(item: Any) -> Document:
    if not isinstance(item, dict):
        return Document((), as_text(item))
    # OpenInference and LangChain each wrap a document's fields in one more key.
    wrapped = _first(item, ("document", "kwargs"))
    fields = wrapped if isinstance(wrapped, dict) else item
    fields = {key.removeprefix("document."): value for key, value in fields.items()}
    holders = [holder for holder in (fields, decoded(fields.get("metadata"))) if isinstance(holder, dict)]
    names = [as_text(holder[key]) for holder in holders for key in _NAMES if holder.get(key) not in (None, "")]
    return Document(tuple(names), as_text(_first(fields, _TEXTS) or fields))


def _first(fields: Any, keys: tuple[str, ...] | list[str]) -> Any:
    if not isinstance(fields, dict):
        return None
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
