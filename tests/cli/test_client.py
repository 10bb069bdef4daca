"""The Python client and the wheel, in a program that has modules and a Django project of its own."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from tests.support.evals import an_eval, held_at, starts
from tests.support.services import until

OWN_MODULES = ("config", "ingest", "judges", "runners", "scorecards", "celery")
PROGRAM = """
import json, os, sys
from everdict.client import connect, load_eval
with connect() as client:
    card = client.submit(load_eval("eval.yaml"))
    client.wait(card.id)
    rate = client.scorecard(card.id).headline_pass_rate
import config
found = {"rate": rate, "django": "django" in sys.modules, "config": config.OWNER}
print(json.dumps(found | {"settings": os.environ["DJANGO_SETTINGS_MODULE"]}))
"""
LEFT_ALONE = {"rate": 1.0, "django": False, "config": "user", "settings": "shop.settings"}


@pytest.fixture
def project(shell):
    for name in OWN_MODULES:
        shell.write(f"{name}.py", "OWNER = 'user'")
    shell.write("cases.csv", "task,expected\nword,word\n")
    shell.write("eval.yaml", an_eval(dataset={"file": "cases.csv"}))
    shell.env["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    return shell


def test_the_wheel_has_one_top_level_name_and_leaves_its_caller_alone(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        top_level = {name.split("/")[0] for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "installed")
    assert top_level == {"everdict"}
    project.env["PYTHONPATH"] = str(tmp_path / "installed")
    done = project.python(PROGRAM)
    assert json.loads(done.stdout or "null") == LEFT_ALONE, done.stderr

    as_module = [sys.executable, "-m", "everdict", "report", "latest", "--html", "report.html"]
    subprocess.run(as_module, cwd=project.folder, env=project.env, check=True, capture_output=True)
    assert "100" in (project.folder / "report.html").read_text()


def test_a_data_folder_that_cannot_be_used_is_an_error_in_the_caller(project):
    project.env["EVERDICT_HOME"] = str(project.write("taken", "This is a file."))
    last_line = project.python(PROGRAM).stderr.splitlines()[-1]
    assert last_line.startswith("everdict.errors.")
    assert "EVERDICT_HOME" in last_line


def test_the_child_and_its_agents_end_with_a_caller_that_is_killed(project, tmp_path):
    project.write("eval.yaml", an_eval(held_at(tmp_path / "gate"), 1))
    with subprocess.Popen([sys.executable, "-c", PROGRAM], cwd=project.folder, env=project.env) as caller:
        until(lambda: starts(tmp_path / "gate"))
        descendants = psutil.Process(caller.pid).children(recursive=True)
        caller.kill()
    until(lambda: not any(is_running(process) for process in descendants))
    (tmp_path / "gate").touch()
    assert project.json("resume")["headlinePassRate"] == 1


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
