"""The data folder is a small tmpfs, in a mount namespace that only the test's own commands see."""

import json
import re
import subprocess

import pytest
import yaml

from tests.support import services
from tests.support.evals import an_eval

pytestmark = pytest.mark.skipif(services.ON_POSTGRES, reason="the database is not in the data folder")


@pytest.fixture
def on_small_disk(shell):
    def run(script):
        mount = "mkdir disk && mount -t tmpfs -o size=8m tmpfs disk && cp -r .everdict disk/home"
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", f"{mount} || exit 99; {script}"]
        variables = shell.env | {"EVERDICT_HOME": "disk/home", "DISK": str(shell.folder / "disk")}
        done = subprocess.run(command, cwd=shell.folder, env=variables, capture_output=True, text=True, timeout=120)
        if done.returncode == 99 or done.stderr.startswith("unshare"):
            pytest.skip("this user may not mount a tmpfs")
        return done

    return run


@pytest.mark.parametrize("full", ["the data folder", "the trials' folder"])
def test_a_run_stops_on_a_full_disk_and_resumes_later(shell, on_small_disk, full):
    disk = shell.folder / "disk"
    fill = f"[ {{{{case_id}}}} != c2 ] || [ -e {disk}/../freed ] || head -c 9000000 /dev/zero > {disk}/filler"
    agent = f"{fill}; echo {{{{task}}}} > answer; cat answer"
    shell.write("eval.yaml", yaml.safe_dump(an_eval(agent, 6, concurrency=1)))
    place = "" if full == "the data folder" else "export EVERDICT_HOME=.everdict TMPDIR=$DISK;"
    done = on_small_disk(
        f"{place} everdict run eval.yaml 2> said; echo $? > code; rm disk/filler; touch freed; everdict resume --json"
    )
    _, *later_lines = [line for line in (shell.folder / "said").read_text().splitlines() if "/6: " not in line]
    assert len(later_lines) == 1, later_lines
    [message] = later_lines
    assert "No space left on device" in message
    assert "everdict resume" in message
    assert (shell.folder / "code").read_text() == "3\n"
    assert json.loads(done.stdout)["casePass"] == {"pass": 6, "total": 6}


def test_a_read_only_data_folder_is_named(shell, on_small_disk):
    shell.write("eval.yaml", yaml.safe_dump(an_eval()))
    done = on_small_disk("mount -o remount,ro,bind disk && everdict run eval.yaml")
    [message] = done.stderr.splitlines()
    assert re.search("disk/home.*read-only", message, re.IGNORECASE)
    assert done.returncode == 3
