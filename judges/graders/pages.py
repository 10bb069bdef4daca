"""Graders that look at the page where a browser agent ended."""

from html.parser import HTMLParser

from pydantic import Field

from everdict.errors import BadRequest
from everdict.schemas.base import Text
from everdict.schemas.cases import EvalCase
from everdict.schemas.results import BrowserSnapshot
from everdict.schemas.scores import Score
from judges.graders.base import CannotMeasure, GradeContext, Grader
from judges.graders.patterns import Pattern, last_match, valid_pattern


def _page(context: GradeContext, part: str) -> BrowserSnapshot:
    page = context.run.browser
    if page is None or not getattr(page, part):
        why = page.problem if page else None
        raise CannotMeasure("missing_evidence", why or f"The trial has no {part.upper()}. See env: {{kind: browser}}.")
    return page


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


class DomContains(Grader):
    kind = "dom-contains"
    default_metric = "dom_contains"

    text: Text | None = Field(default=None, description="Default: the case's expected answer.")
    html: bool = Field(default=False, description="Search the markup, and not what the page shows.")

    def _wanted(self, case: EvalCase) -> str:
        return (case.expected_text or "") if self.text is None else self.text

    def check(self, case: EvalCase) -> None:
        if not self._wanted(case).strip():
            raise BadRequest(f"dom-contains: give config.text, or an expected answer in the case {case.id!r}.")

    def grade(self, context: GradeContext) -> list[Score]:
        page, wanted = _page(context, "dom"), self._wanted(context.job.case)
        # A page's scripts and hidden parts often hold the words of a success that never came.
        shown = _Words.of(page.dom) if page.text is None else page.text
        found = wanted in page.dom if self.html else _folded(wanted) in _folded(shown)
        if not found and page.problem:
            raise CannotMeasure("missing_evidence", page.problem)
        searched = page.dom if self.html else shown
        detail = {"expected": wanted, "extracted": wanted if found else searched}
        if not found and wanted in page.dom:
            detail["note"] = "It is in the page's markup, but is not shown. `html: true` would count that."
        return self.pass_or_fail(found, detail)


class UrlMatches(Grader):
    kind = "url-matches"
    default_metric = "url_matches"

    pattern: Pattern | None = Field(default=None, description="Default: the case's expected answer.")

    def check(self, case: EvalCase) -> None:
        if not (pattern := self.pattern or case.expected_text):
            raise BadRequest(f"url-matches: give config.pattern, or an expected answer in the case {case.id!r}.")
        try:
            valid_pattern(pattern)
        except ValueError as error:
            raise BadRequest(f"url-matches: the expected answer of the case {case.id!r} is {error}.") from None

    def grade(self, context: GradeContext) -> list[Score]:
        url, pattern = _page(context, "url").url, self.pattern or context.job.case.expected_text or ""
        return self.pass_or_fail(last_match(pattern, url) is not None, {"expected": pattern, "extracted": url})


class _Words(HTMLParser):
    """The text of a DOM that came with a trace, and so was never rendered here."""

    _UNSHOWN = ("script", "style", "template", "noscript")

    def __init__(self) -> None:
        super().__init__()
        self._words: list[str] = []
        self._unshown = 0

    @classmethod
    def of(cls, dom: str) -> str:
        parser = cls()
        parser.feed(dom)
        parser.close()
        return "".join(parser._words)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unshown += tag in self._UNSHOWN

    def handle_endtag(self, tag: str) -> None:
        self._unshown -= tag in self._UNSHOWN and self._unshown > 0

    def handle_data(self, data: str) -> None:
        if not self._unshown:
            self._words.append(data)
