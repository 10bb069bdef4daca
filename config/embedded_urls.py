"""The routes of the common commands come first, and a module of routes is imported only when a request gets to it."""

from functools import cached_property
from importlib import import_module
from types import ModuleType

from django.urls import URLPattern, URLResolver
from django.urls.resolvers import RegexPattern

from everdict.api import views

# Every id has a digit in it, and no fixed word such as the "diff" of /scorecards/diff has one.
_NO_FIXED_WORD = r"^(?!scorecards/[a-z-]+(?:/|$))"


class _RoutesOf(ModuleType):
    """This stands for a module of URL patterns, which Django reads when it first needs them."""

    @cached_property
    def urlpatterns(self) -> list[URLPattern]:
        return views.url_patterns(import_module(self.__name__).routes)


urlpatterns = [
    URLResolver(RegexPattern("^"), _RoutesOf("everdict.api.blobs")),
    URLResolver(RegexPattern(_NO_FIXED_WORD), _RoutesOf("scorecards.api.scorecards")),
    URLResolver(RegexPattern(_NO_FIXED_WORD), _RoutesOf("scorecards.api.groups")),
    URLResolver(RegexPattern("^"), _RoutesOf("scorecards.api.gates")),
    URLResolver(RegexPattern("^"), _RoutesOf("scorecards.api.scoring")),
    URLResolver(RegexPattern("^"), _RoutesOf("scorecards.api.analytics")),
    URLResolver(RegexPattern("^"), "config.urls"),
]
handler404 = views.unknown_route
handler500 = views.internal_error
