from everdict.schemas.platforms import OWN_SOURCE, SourceSpec
from ingest.registry import source_named
from ingest.sources.base import Source
from ingest.sources.jaeger import Jaeger
from ingest.sources.langfuse import Langfuse
from ingest.sources.langsmith import LangSmith
from ingest.sources.mlflow import Mlflow
from ingest.sources.owned import OwnedSource
from ingest.sources.phoenix import Phoenix
from ingest.sources.remote import RemoteSource

_KINDS: dict[str, type[RemoteSource]] = {
    "otel": Jaeger,
    "mlflow": Mlflow,
    "langfuse": Langfuse,
    "langsmith": LangSmith,
    "phoenix": Phoenix,
}


def open_source(workspace: str, source: str | SourceSpec, *, patient: bool = True, for_run: bool = False) -> Source:
    """Takes a registered name, `everdict` or a spec. Close what it returns. Inside a request, do not be `patient`."""
    if source == OWN_SOURCE:
        return OwnedSource(workspace, for_run=for_run)
    spec = source_named(workspace, source) if isinstance(source, str) else source
    return _KINDS[spec.kind](workspace, spec, patient=patient)
