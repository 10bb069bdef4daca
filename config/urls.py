from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

import everdict.api.blobs
import everdict.api.datasets
import everdict.api.workspaces
import ingest.api
import judges.api
import runners.api
import scorecards.api.analytics
import scorecards.api.budgets
import scorecards.api.cases
import scorecards.api.gates
import scorecards.api.groups
import scorecards.api.matrices
import scorecards.api.operations
import scorecards.api.runners
import scorecards.api.runs
import scorecards.api.schedules
import scorecards.api.scorecards
import scorecards.api.scoring
import scorecards.pages.matrices
import scorecards.pages.report
from everdict.api import views
from everdict.api.openapi import openapi_view
from everdict.pages.sessions import admin_sign_in
from runners.api import front_door_callback

OPERATIONS = [
    *scorecards.api.scorecards.routes,
    *scorecards.api.matrices.routes,
    *scorecards.api.groups.routes,
    *scorecards.api.runs.routes,
    *scorecards.api.scoring.routes,
    *scorecards.api.gates.routes,
    *scorecards.api.budgets.routes,
    *scorecards.api.runners.routes,
    *scorecards.api.analytics.routes,
    *scorecards.api.schedules.routes,
    *scorecards.api.operations.routes,
    *ingest.api.routes,
    *scorecards.pages.report.routes,
    *scorecards.pages.matrices.routes,
    *judges.api.routes,
    *everdict.api.datasets.routes,
    *scorecards.api.cases.routes,
    *runners.api.routes,
    *everdict.api.blobs.routes,
    *everdict.api.workspaces.routes,
]

urlpatterns = [
    path("", RedirectView.as_view(url="/dashboard/")),
    path("dashboard/", include("scorecards.pages.urls")),
    path("admin/login/", admin_sign_in),
    path("admin/", admin.site.urls),
    path("healthz", views.health),
    path("readyz", scorecards.api.operations.readiness),
    path("metrics", scorecards.api.operations.metrics),
    path("frontdoor-callback/<str:run_id>", front_door_callback),
    path("openapi.json", openapi_view(OPERATIONS)),
    *views.url_patterns(OPERATIONS),
]
handler404 = views.unknown_route
handler500 = views.internal_error
