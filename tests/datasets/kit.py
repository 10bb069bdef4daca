import io
import json

from everdict.datasets.cases import read_cases
from everdict.datasets.files import file_rows
from everdict.schemas.cases import Columns


def read(content, name="cases.csv", sheet=None, **fields):
    data = content.encode() if isinstance(content, str) else content
    columns = Columns(**fields)
    return [case for _, case in read_cases(lambda: file_rows(io.BytesIO(data), name, columns, sheet), name, columns)]


def read_rows(*rows, **fields):
    return read("\n".join(map(json.dumps, rows)), "cases.jsonl", **fields)
