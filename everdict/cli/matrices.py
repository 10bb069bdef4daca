"""This module prints what a matrix ends with: what went wrong, if anything did, and then one table."""

import shutil
import sys
from collections.abc import Iterator

from everdict.client import Client
from everdict.core.terminal import Line, plain_text, say_lines, table_lines
from everdict.core.text import counted, one_line
from everdict.schemas.matrices import MatrixRecord, VariantRecord
from everdict.wording.explanations import in_one_line
from everdict.wording.matrices import FRONTIER_MARK, VariantRow, size_in_words, table_notes, variant_rows

_PROBLEMS_SHOWN = 5


def print_matrix(client: Client, matrix: MatrixRecord) -> None:
    say_lines(matrix_lines(client, matrix))


def matrix_lines(client: Client, matrix: MatrixRecord) -> Iterator[Line]:
    yield [(f"Matrix {matrix.id}", "bold")]
    yield [(size_in_words(matrix), "dim")]
    yield from _problems(client, matrix)
    yield []
    yield from _fitted(variant_rows(matrix))
    for note in table_notes(matrix):
        yield [(note, "dim")]
    yield []
    yield from table_lines(list(_next_steps(matrix)))


def _fitted(rows: list[VariantRow]) -> list[Line]:
    """Where a terminal would wrap the rows, each name and id have a line of their own, above its figures."""
    columns = _columns(rows)
    whole = _table(columns)
    width = max(map(len, plain_text(whole).splitlines()))
    if not sys.stdout.isatty() or width <= shutil.get_terminal_size().columns:
        return whole
    marks, names, ids = columns.pop(""), columns.pop("VARIANT"), columns.pop("ID")
    heading, *figures = _table(columns, indent="  ")
    lines = [heading]
    for mark, name, id, row in zip(marks, names, ids, figures, strict=True):
        lines += [[mark or " ", " ", name, (f"  ID {id}", "dim")], row]
    return lines


def _table(columns: dict[str, Line], indent: str = "") -> list[Line]:
    """A column that would say nothing in any row is left out."""
    shown = [[(heading, "bold"), *cells] for heading, cells in columns.items() if any(cells)]
    return list(table_lines([list(line) for line in zip(*shown, strict=True)], indent))


def _columns(rows: list[VariantRow]) -> dict[str, Line]:
    return {
        "": [(FRONTIER_MARK, "green") if row.variant.frontier else "" for row in rows],
        "VARIANT": [one_line(row.variant.name, 120) for row in rows],
        "PASS RATE": [row.rate for row in rows],
        "95% INTERVAL": [row.interval for row in rows],
        "AGAINST THE BEST": [(row.from_best, _colour(row.variant)) for row in rows],
        "ERRORS": [(f"{row.errors:,}", "yellow") if row.errors else "" for row in rows],
        "COST/TRIAL": [row.cost for row in rows],
        "LATENCY": [row.latency for row in rows],
        "GATE": [row.gate for row in rows],
        "ID": [row.variant.scorecard.id for row in rows],
    }


def _colour(variant: VariantRecord) -> str:
    if variant.best:
        return "green"
    if variant.from_best is None:
        return "yellow"
    return "red" if variant.from_best.significant else ""


def _problems(client: Client, matrix: MatrixRecord) -> Iterator[Line]:
    """A wrong key or a misspelt model must not read as a model that is merely bad."""
    names: dict[str, list[str]] = {}
    for variant in matrix.variants:
        if problem := _first_problem(client, variant):
            names.setdefault(problem, []).append(variant.name)
    for problem, (first, *others) in list(names.items())[:_PROBLEMS_SHOWN]:
        more = f" and {counted(len(others), 'other variant')}" if others else ""
        yield [("\nPROBLEM", "yellow"), f" in {one_line(first, 120)}{more}"]
        yield [f"  {problem}"]


def _first_problem(client: Client, variant: VariantRecord) -> str | None:
    card = variant.scorecard
    if card.error:
        return card.error.message
    if card.outcomes is None:
        return card.policy_resolution.reason
    crashes = card.infra.by_class.get("agent", 0) if card.infra else 0
    if card.outcomes.infra_failed:
        results = client.verdicts(card.id, 1, outcome="error")
    elif card.outcomes.unmeasured and card.orchestration.decides:
        results = client.verdicts(card.id, 1, outcome="unmeasured")
    elif crashes:
        results = (result for result in client.verdicts(card.id, 100, outcome="failed") if result.failure)
    else:
        return None
    return next(map(in_one_line, results), None)


def _next_steps(matrix: MatrixRecord) -> Iterator[Line]:
    if any(variant.scorecard.interrupted for variant in matrix.variants):
        yield ["To go on:", f"everdict resume {matrix.id}"]
    yield ["To see where they differ:", f"everdict report {matrix.id} --html matrix.html"]
    if any(variant.standing and variant.standing.errors for variant in matrix.variants):
        yield ["To run a variant's errors again:", "everdict retry ID"]
    if any(variant.best and not variant.scorecard.subset for variant in matrix.variants):
        yield ["To make a variant the baseline:", "everdict baseline set ID"]
