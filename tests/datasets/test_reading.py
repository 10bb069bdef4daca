import csv
import gzip
import io
import json
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.core import limits
from everdict.errors import BadRequest, TooLarge
from tests.datasets.kit import read

CLEAN = [("a", "What, now?", "007"), ("b", "Two\nlines", "1.10")]


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for place, number_format in dict(formats).items():
            sheet[place].number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


ROWS = 'a,"What, now?",007\nb,"Two\nlines",1.10\n'
OBJECTS = ['{"id":"a","input":"What, now?","target":"007"}', '{"id":"b","input":"Two\\nlines","target":1.10}']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cases.csv", "id,task,expected\n" + ROWS),
        ("cases.csv", "\ufeffID, Question ,ANSWER\r\n" + ROWS.replace("\n", "\r\n")),
        ("cases.csv", 'id;input;target\na;What, now?;007\nb;"Two\nlines";1.10'),
        ("cases.csv", 'sep=|\nid|input|target\na|What, now?|007\nb|"Two\nlines"|1.10'),
        ("cases.csv", "My cases,,\n\n,,\nid,task,expected\n\n" + ROWS + ",,\n"),
        ("cases.csv", ',id,task,expected,\n0,a,"What, now?",007,\n1,b,"Two\nlines",1.10,\n'),
        ("cases.csv", 'id, task, expected\na, "What, now?", 007\nb, "Two\nlines", 1.10'),
        ("cases.TSV", 'id\tprompt\texpected\na\tWhat, now?\t007\nb\t"Two\nlines"\t1.10\n'),
        ("cases.csv.gz", gzip.compress(("id,task,expected\n" + ROWS).encode())),
        ("cases.jsonl", "\ufeff" + "\n\n".join(OBJECTS)),
        ("cases.json", "\n".join(OBJECTS)),
        ("cases.json", f"\ufeff[{','.join(OBJECTS)}]"),
        ("cases.json", f'{{"name": "x", "data": [{",".join(OBJECTS)}]}}'),
        ("cases.yaml", '- {id: a, task: "What, now?", expected: 007}\n- {id: b, task: "Two\\nlines", expected: 1.10}'),
        ("cases.xlsx", workbook(notes=[["Read me"]], data=[["Title"], ["id", "task", "expected"], *CLEAN])),
    ],
    ids=lambda value: value if value[:6] == "cases." else "",
)
def test_a_file_reads_the_same_however_it_was_saved(name, content):
    assert [(case.id, case.task, case.expected) for case in read(content, name)] == CLEAN


@pytest.mark.parametrize("text", ["NO", "1:30", "0x1F", "1e3", "2020-01-02", "1_000", "true", "-0.50", "12"])
def test_yaml_values_stay_as_typed(text):
    assert read(f"- task: t\n  expected: {text}", "cases.yaml")[0].expected == text


def test_spreadsheet_cells_read_as_shown():
    values = [7, 0.1 + 0.2, 0.07, 7, 1234.56, True, date(2024, 3, 5), "#DIV/0!", "a_x000D_b", None]
    rows = [["task", "expected"], *([f"t{number}", value] for number, value in enumerate(values))]
    content = workbook({"B4": "0%", "B5": "000", "B6": "0"}, one=rows)
    shown = ["7", "0.3", "7%", "007", "1234.56", "TRUE", "2024-03-05", "#DIV/0!", "a\rb", None]
    assert [case.expected for case in read(content, "cases.xlsx")] == shown


def test_no_row_is_dropped_from_a_sheet_that_understates_its_size():
    content = edited(workbook(one=[["task"], ["a"], ["b"]]), b'ref="A1:A3"', b'ref="A1:A2"')
    assert [case.task for case in read(content, "cases.xlsx")] == ["a", "b"]


@pytest.mark.parametrize("place", [b'<row r="3"><c r="A3"', b"<sheetData>", b"<sheets>"])
def test_a_damaged_workbook_is_named(place):
    with pytest.raises(BadRequest, match=r"cases\.xlsx is not a readable xlsx file"):
        read(edited(workbook(one=[["task"], ["a"], ["b"]]), place, b"<"), "cases.xlsx")


def test_a_stray_cell_far_away_is_named_and_fills_no_memory():
    content = edited(workbook(one=[["task"], ["a"], ["b"]]), b'<row r="3"><c r="A3"', b'<row r="900"><c r="XFD900"')
    with pytest.raises(BadRequest, match=r"row 900: this row has 16384 cells"):
        read(content, "cases.xlsx")


def test_several_sheets_of_cases_need_a_choice():
    content = workbook(one=[["task"], ["a"]], two=[["task"], ["b"]])
    with pytest.raises(BadRequest, match=r"several sheets \(one, two\)"):
        read(content, "cases.xlsx")
    assert read(content, "cases.xlsx", sheet="two")[0].task == "b"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "id,task,expected\n1,a,b\n2,a\n", r"c.csv, line 3: this row has 2 cells but the header has 3"),
        ("c.csv", 'id,task,expected\n1,"a\nb",c\n2,a,b,c\n', r"line 4: this row has 4 cells but the header has 3"),
        ("c.csv", 'task,expected\n"open,b\nc,d\n', r"line 2: a quote is not closed"),
        ("c.tsv", 'task\texpected\n"open\tx\nmiddle\ty\nsize 5"\tz\n', r"line 2: a quote here swallows the next rows"),
        ("c.csv", "q,a\n1,2\ninput,3\n4,5\n", r"no column holds the task. The columns are: q, a"),
        ("c.csv", "task,prompt\n1,2\n", r"both 'task' and 'prompt' could be the task"),
        ("c.csv", "task,note,note\n1,2,3\n", r"names the column 'note' twice"),
        ("c.csv", "id,task\n1,a\n1,b\n", r"line 3: the id '1' is already used"),
        ("c.csv", "task,expected\na,1\ntask,expected\n", r"line 3: the header appears again"),
        ("c.csv", "task,expected\n,1\n", r"line 2: the task \(column 'task'\) is empty"),
        ("c.csv", "task,expected\n", r"c.csv has no cases"),
        ("c.csv", "task\nok\ncafé\n".encode("cp1252"), r"c.csv is not UTF-8 text, near '.*caf\ufffd"),
        ("c.json", "[]".encode("utf-16"), r"c.json is not UTF-8 text"),
        ("c.csv", "```csv\ntask\na\n```\n", r"line 1: remove the lines of the Markdown fence"),
        ("c.csv", "title\n" * 30 + "task,expected\na,b\n", r"At most 29 lines may be above the header"),
        ("c.csv", "task,timeoutSec,timeout_sec\na,1,2\n", r"could be the timeoutSec.* Keep one"),
        ("c.yaml", "```yaml\n- task: a\n```\n", r"line 1: .* Markdown fence"),
        ("c.yaml", "cases:\n\t- task: '{{a}}'\n", r"line 2: .* spaces, not tabs"),
        ("c.yaml", "- id:\xa01\n  task: a\n", r"line 1: .*no-break space"),
        ("c.yaml", "- task: a\n  vars:\n    level:\xa01\n", r"line 3: .*no-break space"),
        ("c.yaml", "- task: {{a}} b\n", r"Put quotes around"),
        ("c.yaml", "- task: !!int [1]\n", r"line 1: not valid YAML"),
        ("c.yaml", "- !!map [1]\n", r"line 1: not valid YAML"),
        ("c.csv.gz", gzip.compress(b"task\na\n", mtime=0)[:-6], r"not a complete gzip file"),
        ("c.jsonl", '{"task": "a"}\n{"task": }\n', r"c.jsonl, line 2: not valid JSON"),
        ("c.jsonl", '{"task": "a", "task": "b"}\n', r"line 1: the key 'task' is given twice"),
        ("c.json", "[" * 100_000, r"nested more than"),
        ("c.yaml", "[" * 100_000, r"nest"),
        ("c.yaml", "- task: a\n  task: b\n", r"the key 'task' is given twice"),
        ("c.yaml", "- task: !!python/name:os.system\n", r"c.yaml, line 1: not valid YAML"),
        ("c.yaml", "- &a [*a]", r"nested more than"),
        ("c.json", '["a"]', r"case 1: a case must be a mapping"),
        ("c.xlsx", "not a zip", r"not a readable xlsx file"),
        ("c.parquet", "", r"c.parquet is not a readable Parquet file"),
        ("c.docx", "", r"the name must end in"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(name, content, message):
    with pytest.raises(BadRequest, match=message):
        read(content, name)


def test_a_small_archive_cannot_unpack_past_the_limit():
    with pytest.raises(TooLarge, match="line 1"):
        read(gzip.compress(b"x" * (limits.CASE_BYTES + 2)), "c.jsonl.gz")


def aliases(first, each):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {each % ', '.join([f'*a{n}'] * 10)}\n" for n in range(9)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (aliases("x", "[%s]"), "more than 5,000,000 values"),
        (aliases("{x: 1}", "{<<: [%s]}"), "more than 5,000,000 values"),
        (aliases("x" * 100_000, "[%s]"), "aliases stand for over 128 MiB"),
    ],
    ids=["lists", "merges", "text"],
)
def test_yaml_aliases_count_as_what_they_stand_for(content, message):
    with pytest.raises(BadRequest, match=message):
        read(content, "c.yaml")


def test_yaml_aliases_and_merges_are_read():
    cases = read("- &first {id: a, task: &task t, expected: x}\n- {<<: *first, id: b, note: *task}", "c.yaml")
    assert cases[1].id == "b"
    assert cases[1].expected == "x"
    assert cases[1].vars == {"note": "t"}


# Each starts with a bad case, which would be the error if parsing came first.
@pytest.mark.parametrize(
    ("limit", "name", "content", "message"),
    [
        ("DATASET_BYTES", "c.jsonl.gz", gzip.compress(b"no" + b" " * 99), "holds over"),
        ("DATASET_LINES", "c.csv", "no" + "\r" * 21, "more than 20 lines"),
        ("CASES", "c.csv", "id,task\n" + "1,a\n" * 21, "more than 20 cases"),
        ("CASES", "c.jsonl", "no\n" * 21, "more than 20 cases"),
        ("CASES", "c.json", json.dumps([1] * 21), "more than 20 cases"),
        ("DOCUMENT_VALUES", "c.json", "[no" + ",[]" * 21, "more than 5,000,000 values"),
        ("DOCUMENT_VALUES", "c.xlsx", workbook(one=[["no"]]), "over 20 XML elements"),
        ("SHEET_CELLS", "c.xlsx", workbook(one=[["no", "no", "no"]] * 7), "spans over 20 cells"),
        ("SHEET_ROWS", "c.xlsx", workbook(one=[["no"]] * 21), "or 20 rows"),
        ("CASES", "c.yaml", "cases:\n" + "  - [\n" * 21, "more than 20 cases"),
        ("COLUMNS", "c.csv", "no," * 21, "line 1 has more than 20 columns"),
        ("COLUMNS", "c.jsonl", json.dumps(dict.fromkeys(range(21))), "line 1 has more than 20 columns"),
        ("CASE_BYTES", "c.csv", "task\n" + '"\n",' * 9, "line 2: this row is over"),
    ],
    ids=lambda value: str(value)[:15],
)
def test_a_file_past_a_limit_is_refused_before_its_cases_are_made(monkeypatch, limit, name, content, message):
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises((BadRequest, TooLarge), match=message):
        read(content, name)


def test_only_cases_and_values_count_toward_their_limits(monkeypatch):
    monkeypatch.setattr(limits, "CASES", 2)
    monkeypatch.setattr(limits, "DOCUMENT_VALUES", 6)
    assert len(read("\ufeffid,task,expected\n\n,,\n" + ROWS)) == 2
    assert len(read(json.dumps([{"task": '",[{' * 9, "tags": []}, {"task": "\\", "vars": {}}]), "c.json")) == 2


@pytest.mark.parametrize("header", ["timeoutSec", "TIMEOUTSEC", "Timeout Sec", "timeout_sec"])
def test_the_timeout_column_is_known_in_any_spelling(header):
    assert [(case.timeout_sec, case.vars) for case in read(f"task,{header}\na,1.50\nb,\n")] == [(1.5, {}), (None, {})]


@pytest.mark.parametrize(
    "cell", ['["a b", "it\'s"]', "['a b', \"it's\"]", "['a b' \"it's\"]", "[a b, it's]", "a b;it's"]
)
def test_tags_are_a_list_however_it_was_printed(cell):
    assert read(json.dumps({"task": "t", "tags": cell}), "c.jsonl")[0].tags == ["a b", "it's"]


def test_fields_choose_columns_and_the_rest_become_vars():
    [case] = read('Q,Best Answer,answer,tags\nx,y,z,"a, b"\n', task="q", expected="Best Answer")
    assert case.task == "x"
    assert case.expected == "y"
    assert case.vars == {"answer": "z"}
    assert case.tags == ["a", "b"]
    with pytest.raises(BadRequest, match=r"no column 'gold' \(fields.expected\)"):
        read("task\nx\n", expected="gold")


def test_a_list_item_is_never_split():
    [case] = read('{"task": "t", "tags": ["ls | wc, x"], "steps": ["ls | wc"]}', "c.jsonl")
    assert case.tags == ["ls | wc, x"]
    assert json.loads(case.vars["steps"]) == ["ls | wc"]


def test_a_derived_id_depends_on_neither_position_nor_expected_answer():
    def ids(text):
        return {(case.task, case.vars["doc"]): case.id for case in read("task,expected,doc\n" + text)}

    assert ids("a,1,x\nb,2,x\nb,3,y\n") == ids("b,7,y\nb,8,x\na,9,x\n")
    assert len(set(ids("a,1,x\nb,2,x\nb,3,y\n").values())) == 3


cell = st.text(st.characters(codec="utf-8", exclude_characters="\r\0"), min_size=1).filter(str.strip)


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_cells_survive_a_csv_file(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(
        [["id", "task", "expected"], *([n, *row] for n, row in enumerate(rows))]
    )
    assert [(case.task, case.expected) for case in read(file.getvalue())] == rows


@given(
    st.binary(max_size=60) | st.text('task,:"\n[]{}- 1', max_size=60), st.sampled_from(["csv", "json", "yaml", "jsonl"])
)
def test_any_file_gives_cases_or_a_message(content, suffix):
    try:
        assert read(content, f"c.{suffix}")
    except BadRequest as error:
        assert error.message.startswith(f"c.{suffix}")


def test_a_padded_number_keeps_its_zeros_beside_a_sign_or_a_dash():
    book = workbook({"A2": "000", "A3": "00000-0000"}, cases=[["task"], [-7], [21340001]])
    assert [case.task for case in read(book, "cases.xlsx")] == ["-007", "021340001"]
