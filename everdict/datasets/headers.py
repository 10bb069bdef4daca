"""The line that names a table's columns, and names for the columns of a table that has no such line."""

from everdict.datasets.columns import names_the_task
from everdict.schemas.cases import CHOICE_LETTERS, Columns

Line = tuple[int, list[str]]


def filled_count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(lines: list[Line], fields: Columns) -> int | None:
    """The first line that names the task's column, if all above it are narrower and so can only be titles."""
    widest_title = 0
    for position, (_, cells) in enumerate(lines):
        if names_the_task(cells, fields) and filled_count(cells) > widest_title:
            return position
        widest_title = max(widest_title, filled_count(cells))
    return None


def implied_header(lines: list[Line], fields: Columns) -> list[str] | None:
    """The columns' names, if the first of these lines is a case."""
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
