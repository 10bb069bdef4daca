import shutil
import tempfile
from pathlib import Path
from typing import Literal

from everdict.cli.process import open_client
from everdict.cli.terminal import say_data, say_json
from everdict.errors import BadRequest


def export_results(scorecard_id: str, output: Path | None, file_format: Literal["csv", "jsonl"]) -> None:
    # Nothing is written until all has arrived, so a refusal or a lost connection leaves no file that looks whole.
    with open_client() as client, tempfile.TemporaryFile() as spool:
        client.export(scorecard_id, spool, file_format)
        spool.seek(0)
        if output is None and file_format == "jsonl":
            for line in spool:
                say_json(line.decode().removesuffix("\n"))
            return
        if output is None:
            say_data(spool)
            return
        try:
            with output.open("wb") as file:
                shutil.copyfileobj(spool, file)
        except OSError as error:
            raise BadRequest(f"Cannot write {output}: {error.strerror}.") from None
