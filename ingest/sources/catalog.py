from everdict.plugins import SOURCES
from everdict.schemas.platforms import OWN_SOURCE, SourceSpec
from ingest.registry import source_named
from ingest.sources.base import Source
from ingest.sources.owned import OwnedSource


def open_source(workspace: str, source: str | SourceSpec, *, patient: bool = True, for_run: bool = False) -> Source:
    """Takes a registered name, `everdict` or a spec. Close what it returns. Inside a request, do not be `patient`."""
    if source == OWN_SOURCE:
        return OwnedSource(workspace, for_run=for_run)
    spec = source_named(workspace, source) if isinstance(source, str) else source
    opened: Source = SOURCES.find(spec.kind)(workspace, spec, patient=patient)
    return opened
