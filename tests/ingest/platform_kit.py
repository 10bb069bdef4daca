from contextlib import closing, contextmanager
from datetime import timedelta
from unittest import mock

from everdict.schemas.platforms import SinkSpec, SourceSpec
from everdict.schemas.workspaces import SecretValue
from everdict.workspaces.secrets import set_secret
from ingest.sinks.export import export
from ingest.sources.catalog import open_source
from tests.ingest import fakes, kit

GENERATIONS = [(kind, current) for kind in ("langfuse", "langsmith") for current in (True, False)]


@contextmanager
def faked(kind, current=True):
    with {"langfuse": fakes.Langfuse, "langsmith": fakes.LangSmith}[kind](current) as fake:
        set_secret(workspace="team", name="KEY", secret=SecretValue(value=fake.SECRET, origins=[fake.url]))
        fields = {"kind": kind, "endpoint": fake.url, "auth_secret_name": "KEY", "project": "evals"}
        fake.sink, fake.spec = SinkSpec(**fields), SourceSpec(**fields)
        yield fake


def source_of(spec):
    return closing(open_source("team", spec))


@contextmanager
def at_time(fake, now):
    """Sets the clock of the fake and of the LangSmith sink, since LangSmith takes only recent runs."""
    with mock.patch.object(fake, "now", now, create=True), mock.patch("ingest.sinks.langsmith.datetime") as clock:
        clock.now.return_value = now
        yield


def seed(fake, count=1):
    """Traces a minute apart. Returns their ids."""
    items = [kit.item(f"key-{n}", startedAt=kit.START + timedelta(minutes=n)) for n in range(count)]
    with at_time(fake, kit.START):
        outcomes = export("team", fake.sink, items)
    assert [outcome.error for outcome in outcomes] == [None] * count
    return [outcome.external_id for outcome in outcomes]
