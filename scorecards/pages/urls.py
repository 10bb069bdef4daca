"""This module lists every page of the dashboard."""

from everdict.pages import library, settings
from everdict.pages.table import url_patterns
from ingest.pages import harnesses, traces
from scorecards.pages import (
    analytics,
    cases,
    compare,
    create,
    groups,
    health,
    matrices,
    pivot,
    revisions,
    runs,
    scorecards,
    wizard,
)

_MODULES = (
    scorecards,
    matrices,
    runs,
    cases,
    compare,
    create,
    groups,
    wizard,
    analytics,
    pivot,
    revisions,
    health,
    traces,
    harnesses,
    library,
    settings,
)
PAGES = [page for module in _MODULES for page in module.pages]
app_name = "dashboard"
urlpatterns = url_patterns(PAGES)
