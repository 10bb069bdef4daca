"""This module finds a table's header, and decides which column plays which part in a case."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from everdict.errors import BadRequest, listed
from everdict.schemas.cases import CHOICE_LETTERS, Columns

# Each role has groups of names, and a column of an earlier group is preferred. Names are compared as `plain` gives
# them. `answer` comes late, because ragas and exported results use it for what the agent said.
USUAL_NAMES = {
    "task": (
        ("task", "input", "prompt", "question"),
        ("userinput", "inputs", "query", "problem"),
        ("inputquestion", "inputinput", "inputquery", "inputsquestion", "inputsinput", "inputsquery"),
        ("messages", "conversation", "conversations", "inputmessages"),
    ),
    "expected": (
        ("expected",),
        ("expectedoutput", "expectedanswer", "expectedresponse", "ideal", "referenceanswer", "correctanswer"),
        ("groundtruth", "groundtruths"),
        ("answer", "target"),
        ("reference", "references", "answers", "answerkey", "gold", "referenceoutputs", "outputs"),
        ("outputanswer", "outputoutput", "outputsanswer", "outputsoutput"),
    ),
    "choices": (("choices",), ("options", "endings")),
    "turns": (("turns",), ("userturns", "followups")),
    "firstExpected": (("firstexpected",),),
    "id": (("id",),),
    "tags": (("tags",),),
    "graders": (("graders",),),
    "image": (("containerimage",),),
    "timeoutSec": (("timeoutsec",),),
}
TASK_NAMES = frozenset(name for group in USUAL_NAMES["task"] for name in group)
Line = tuple[int, list[str]]


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])", "", name.strip()).casefold()


def plain(name: str) -> str:
    """Gives `expected_output`, `expectedOutput` and `Expected Output` one form. A long text is no usual name."""
    return _plain(name) if len(name) < 100 else name


def names_the_task(cells: Iterable[str], fields: Columns) -> bool:
    if fields.task:
        return folded(fields.task) in map(folded, cells)
    return not TASK_NAMES.isdisjoint(map(plain, cells))


def _has_turns(columns: Iterable[str], fields: Columns) -> bool:
    """A conversation needs no task, since its first turn can open it."""
    if fields.turns is False:
        return False
    names = (plain(fields.turns),) if fields.turns else ("turns", "turn1")
    return any(plain(column) in names for column in columns)


def assign_roles(columns: Sequence[str], fields: Columns) -> dict[str, str]:
    """Maps each role that the columns fill to its column."""
    chosen = fields.model_dump(exclude_none=True)
    taken = {folded(name) for name in chosen.values() if isinstance(name, str)}
    free = [(plain(column), column) for column in columns if folded(column) not in taken]
    roles = {}
    for role, groups in USUAL_NAMES.items():
        if role in chosen:
            found = columns_called(chosen[role], columns) if isinstance(chosen[role], str) else []
        else:
            matches = ([column for name, column in free if name in group] for group in groups)
            found = next(filter(None, matches), [])
        if len(found) > 1:
            raise BadRequest(
                f"both {found[0]!r} and {found[1]!r} could be the {role}. The columns are: {listed(columns)}. "
                + (f"Choose one with fields: {{{role}: {found[0]}}}." if role in Columns.model_fields else "Keep one.")
            )
        if found:
            roles[role] = found[0]
    if "task" not in roles and (fields.task or not _has_turns(columns, fields)):
        raise BadRequest(no_column("task", columns, fields))
    if roles.get("task") == "inputs" and "name" in columns and fields.id is None:
        # This is a case of pydantic-evals. Elsewhere a name is more often a person's, which need not be unique.
        roles.setdefault("id", "name")
    return roles


def columns_called(name: str, columns: Sequence[str]) -> list[str]:
    return [name] if name in columns else [column for column in columns if folded(column) == folded(name)]


def no_column(role: str, columns: Iterable[str], fields: Columns) -> str:
    if name := getattr(fields, role):
        return f"there is no column {name!r} (fields.{role}). The columns are: {listed(columns)}."
    return (
        f"no column holds the {role}. The columns are: {listed(columns)}. "
        f"Call one {' or '.join(USUAL_NAMES[role][0])}, or choose it with fields: {{{role}: COLUMN}}."
    )


def filled_count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(lines: list[Line], fields: Columns) -> int | None:
    """Finds the first line that names the task's column, if all above it are narrower and so can only be titles."""
    widest_title = 0
    for position, (_, cells) in enumerate(lines):
        is_header = names_the_task(cells, fields) or (not fields.task and _has_turns(cells, fields))
        if is_header and filled_count(cells) > widest_title:
            return position
        widest_title = max(widest_title, filled_count(cells))
    return None


def implied_header(lines: list[Line], fields: Columns) -> list[str] | None:
    """Returns names for the columns, if the first of these lines is a case and no header."""
    if not lines:
        return None
    rows = [cells for _, cells in lines]
    numbers = [str(number) for number in range(1, len(rows[0]) + 1)]
    if fields.task in numbers:
        # pandas names unnamed columns 0, 1, 2, and that is a header.
        is_header = rows[0] in (numbers, ["0", *numbers[:-1]], ["", "0", *numbers[:-2]])
        return None if is_header else numbers
    if fields != Columns() or find_header(lines, fields) is not None:
        return None
    return _usual_layout(rows)


def _usual_layout(rows: list[list[str]]) -> list[str] | None:
    # A separator at the end of each line leaves an empty last column.
    if not any(cells[-1].strip() for cells in rows):
        rows = [cells[:-1] for cells in rows]
    width = len(rows[0])
    if any(len(cells) != width or not cells[-1].strip() for cells in rows):
        return None
    letters = list(CHOICE_LETTERS[: max(width - 2, 0)])
    if width > 3 and all(cells[-1].strip() in letters for cells in rows):
        return ["task", *letters, "expected"]
    # A space after the separator shows that it is a comma inside a sentence.
    if width > 2 or not _is_case(rows[0]) or any(cell.startswith(" ") for row in rows for cell in row[1:]):
        return None
    return ["task", "expected"][:width]


def _is_case(cells: list[str]) -> bool:
    """A header holds names. It has no sentence, and no number after several words."""
    task = cells[0].strip()
    if task.endswith(("？", "。")):
        return True
    return len(task.split()) > 2 and (task.endswith(("?", ".", "!")) or cells[-1].strip().isdecimal())
