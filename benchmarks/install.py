"""Seconds for the GitHub action to install everdict, and for the first run after that. It needs a package index."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.evals import an_eval
from tests.support.processes import Shell

ROOT = Path(__file__).parents[1]
# Each is a bash script that takes a Python and a folder.
INSTALLERS = {
    "the action": '.github/actions/gate/install.sh "$@"',
    "plain pip": '"$1" -m venv "$2" && "$2/bin/pip" install --quiet --constraint requirements.txt .',
}


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(command: list[str | Path], folder: Path, env: dict[str, str]) -> str:
    started, cpu_before = time.perf_counter(), cpu_seconds()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode or "::notice::" in done.stdout:
        raise SystemExit(done.stdout + done.stderr)
    return f"{time.perf_counter() - started:.1f} s ({cpu_seconds() - cpu_before:.1f} s of CPU)"


def measure(script: str, folder: Path, cache: Path) -> str:
    shell = Shell(folder, PIP_CACHE_DIR=str(cache / "pip"), UV_CACHE_DIR=str(cache / "uv"))
    shell.env.pop("PYTHONDONTWRITEBYTECODE", None)
    python = Path(sys.base_prefix, "bin/python3")
    install = timed(["bash", "-c", script, "install", python, folder / "venv"], ROOT, shell.env)
    run = timed([folder / "venv/bin/everdict", "run", shell.write("eval.yaml", an_eval())], folder, shell.env)
    return f"install {install}, first run {run}"


def main() -> None:
    for name, script in INSTALLERS.items():
        with tempfile.TemporaryDirectory() as folder:
            for job in ("new machine", "later job on it"):
                print(f"{name}, {job}: {measure(script, Path(folder, job), Path(folder, 'cache'))}", flush=True)


if __name__ == "__main__":
    main()
