"""The files that the command line reads for itself."""

import os
from pathlib import Path

import pytest

from everdict.client.eval_file import load_eval, read_document
from everdict.client.ingests import load_ingest
from everdict.errors import BadRequest, TooLarge

EVAL = "dataset: {cases: [{task: a}]}\nharness: {command: 'true'}\n"


def test_an_eval_file_may_be_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, EVAL.encode())
    os.close(writing)
    assert load_eval(f"/dev/fd/{reading}").body.harness.command == "true"
    os.close(reading)


def test_a_file_with_no_end_is_refused():
    with pytest.raises(TooLarge, match="over the limit of 16 MiB"):
        read_document(Path("/dev/zero"))


@pytest.mark.parametrize("name", ["policy.json", "policy.yaml"])
def test_an_empty_file_is_called_empty(tmp_path, name):
    (tmp_path / name).write_text("\n")
    with pytest.raises(BadRequest, match=f"{name} is empty"):
        read_document(tmp_path / name)


def test_a_folder_of_traces_is_read_without_its_hidden_folders(tmp_path):
    for name in (".traces/a/one.json", ".traces/.ipynb_checkpoints/one.json", ".traces/.DS_Store"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{}")
    assert [file.path for file in load_ingest([tmp_path / ".traces"])[0].files] == ["one.json"]


def test_an_eval_that_retries_can_score_trace_files(tmp_path):
    (tmp_path / "one.json").write_text("{}")
    (tmp_path / "eval.yaml").write_text("retries: 2")
    assert load_ingest([tmp_path / "one.json"], tmp_path / "eval.yaml")[0].files
