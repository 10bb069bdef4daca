"""Runs the configs of tests/importing in promptfoo itself, and compares its verdicts with the recorded ones.

    python -m benchmarks.promptfoo_verdicts [--record] -- node PATH/node_modules/.bin/promptfoo

tests/importing/test_verdicts.py holds everdict to the same verdicts. Every model is a mock on loopback, which is also
promptfoo's proxy, and refuses what is meant for any other host.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import promptfoo
from tests.support.mock_model import MockModel

_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG")


def verdicts_of(command: list[str], config: Path, home: Path, origin: str) -> list[str]:
    folder = shutil.copytree(config, home / config.name)
    environment = promptfoo.environment(origin) | {f"PROMPTFOO_DISABLE_{name}": "1" for name in _OFF}
    environment |= {"PATH": os.environ["PATH"], "HOME": str(home), "NODE_COMPILE_CACHE": str(home / "node-cache")}
    environment |= {"HTTP_PROXY": origin, "HTTPS_PROXY": origin, "NO_PROXY": "127.0.0.1", "DO_NOT_TRACK": "1"}
    options = ["eval", "--no-cache", "--no-table", "--no-progress-bar", "--no-share", "--output", "results.json"]
    ran = subprocess.run([*command, *options], cwd=folder, env=environment, capture_output=True, text=True)
    if ran.returncode not in (0, 100):
        sys.exit(f"{config.name}: {ran.stdout}{ran.stderr}")
    results = json.loads((folder / "results.json").read_text())["results"]["results"]
    columns: dict[int, str] = {}
    for result in sorted(results, key=lambda result: (result["promptIdx"], result["testIdx"])):
        # An error is neither, and would mean that the mock had not been understood.
        letter = "P" if result["success"] else {1: "F"}.get(result["failureReason"], "E")
        columns[result["promptIdx"]] = columns.get(result["promptIdx"], "") + letter
    return list(columns.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="write the verdicts as the expected ones")
    parser.add_argument("--only", action="append", help="the name of a config")
    parser.add_argument("command", nargs="+", help="how to start promptfoo")
    arguments = parser.parse_args()
    recorded = json.loads(promptfoo.VERDICTS.read_text()) if promptfoo.VERDICTS.exists() else {}
    found = {}
    with MockModel(promptfoo.reply) as model, tempfile.TemporaryDirectory() as home:
        for name in arguments.only or sorted(os.listdir(promptfoo.CONFIGS)):
            found[name] = verdicts_of(arguments.command, promptfoo.CONFIGS / name, Path(home), model.origin)
            print(name, *found[name], "" if found[name] == recorded.get(name) else "(not as recorded)", flush=True)
    if arguments.record:
        lines = [f"  {json.dumps(name)}: {json.dumps(texts)}" for name, texts in sorted((recorded | found).items())]
        promptfoo.VERDICTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    elif any(texts != recorded.get(name) for name, texts in found.items()):
        sys.exit(1)


if __name__ == "__main__":
    main()
