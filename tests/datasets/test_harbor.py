"""Reading Harbor tasks. tests/containers runs them."""

import io
import tarfile

import pytest

from everdict.errors import BadRequest, TooLarge
from runners.environments.verifiers import confined
from tests.support.harbor import PREBUILT, SEPARATE, harbor_eval, write_task

TERMINAL_BENCH = """version = "1.0"
[metadata]
author_name = "A"
difficulty = "hard"
tags = ["git"]
[verifier]
timeout_sec = 900.0
env = {KEY = "${JUDGE_KEY}"}
[agent]
timeout_sec = 750.0
[environment]
build_timeout_sec = 600.0
docker_image = "example/task:1"
cpus = 1
memory = "2G"
storage = "10G"
allow_internet = false
mcp_servers = []
"""


def test_a_task_becomes_a_case(idle_api, tmp_path):
    write_task(tmp_path, "group/fix-git", "\ufeff" + TERMINAL_BENCH.replace("\n", "\r\n"))
    idle_api.put("/secrets/KEY", {"value": "made-up"})
    card = idle_api.client.submit(harbor_eval(tmp_path, dataset={"env": {"JUDGE_KEY": {"secretRef": "KEY"}}}))
    [case] = idle_api.get("/datasets/tasks/versions/latest/cases")["items"]
    assert case["id"] == "fix-git"
    assert case["tags"] == ["git", "hard"]
    assert case["timeoutSec"] == 750
    assert case["resources"] == {"cpu": 1, "memoryMb": 2048}
    assert case["network"]["mode"] == "none"
    assert case["graders"][0]["config"]["timeoutSec"] == 900
    assert card.runtime == "docker"
    assert card.orchestration.secrets == ["KEY"]


@pytest.mark.parametrize(
    "toml, files, words",
    [
        (PREBUILT, {"environment/docker-compose.yaml": ""}, "Docker Compose"),
        (PREBUILT + '[[steps]]\nname = "a"', {"instruction.md": None}, "steps"),
        (PREBUILT + 'gpu_types = ["H100"]', {}, "environment.gpu_types"),
        (PREBUILT + '[environment.healthcheck]\ncommand = "true"', {}, "environment.healthcheck"),
        (PREBUILT + 'allowed_hosts = ["pypi.example"]', {}, "allowed_hosts, although"),
        (PREBUILT + 'os = "windows"', {}, "windows"),
        (PREBUILT + SEPARATE, {"tests/docker-compose.yaml": ""}, "Docker Compose"),
        (PREBUILT + '[verifier.environment]\ngpu_types = ["H100"]', {}, "verifier.environment.gpu_types"),
        ('artifacts = [{source = "/a", service = "db"}]\n' + PREBUILT + SEPARATE, {}, "Compose service"),
        (PREBUILT + '[agent]\nuser = "agent"', {}, "one user for the agent"),
        (PREBUILT + '[agent]\nnetwork_mode = "no-network"', {}, "one network_mode for the agent"),
        (PREBUILT + 'env = {A = "${HOME}"}', {}, r"\$\{HOME\}, which dataset.env does not list"),
        (PREBUILT, {"solution/solve.sh": None}, "no solution/solve.sh"),
    ],
)
def test_a_task_that_cannot_run_is_refused_by_name_and_the_others_can_run(idle_api, tmp_path, toml, files, words):
    write_task(tmp_path, "fine")
    write_task(tmp_path, "odd", toml, files=files)
    with pytest.raises(BadRequest, match=f"'odd'.*{words}"):
        idle_api.client.plan(harbor_eval(tmp_path))
    assert idle_api.client.plan(harbor_eval(tmp_path, cases={"ids": ["fine"]})).cases == 1


@pytest.mark.parametrize(
    "files, words",
    [
        ({"task.toml": "[environment"}, "odd/task.toml: Expected"),
        ({"task.toml": PREBUILT + 'memory = "lots"'}, "odd/task.toml: environment.memory"),
        ({"task.toml": ""}, "neither environment/Dockerfile nor"),
        ({"task.toml": None, "task.yaml": ""}, "Terminal-Bench 1"),
        ({"tests/test.sh": None}, "no tests/test.sh"),
        ({"instruction.md": b"\xff"}, "not UTF-8"),
        ({"tests/test.sh": b"#!/bin/sh\r\ntrue\r\n"}, "odd/tests/test.sh has Windows line ends"),
        ({"task.toml": "a." * 5001 + "a = 1"}, "odd/task.toml is over the limit of 5,000 dots"),
        ({"task.toml": "a = " + "9" * 5000}, "odd/task.toml: Exceeds the limit"),
    ],
)
def test_a_broken_task_is_named(idle_api, tmp_path, files, words):
    write_task(tmp_path, "odd", files=files)
    with pytest.raises((BadRequest, TooLarge), match=words):
        idle_api.client.plan(harbor_eval(tmp_path))


@pytest.mark.parametrize(
    ("instruction", "task"),
    [
        ("<!-- harbor-canary GUID 1 -->\n# Canary: 2\n\nDo it.\n", "Do it.\n"),
        ("  # BENCHMARK DATA, CANARY\r\n\r\n# Title\nDo it.", "# Title\nDo it."),
        ("Deploy a canary.\n# canary settings\n", "Deploy a canary.\n# canary settings\n"),
    ],
)
def test_canary_comments_leave_the_start_of_an_instruction(idle_api, tmp_path, instruction, task):
    write_task(tmp_path, "a", files={"instruction.md": instruction})
    idle_api.client.submit(harbor_eval(tmp_path))
    [case] = idle_api.get("/datasets/tasks/versions/latest/cases")["items"]
    assert case["task"] == task


def test_an_artifact_keeps_only_what_stays_inside_it():
    links = {"a/up": "../b", "here": ".", "out": "../tests", "root": "/tests", "round": "here/..", "here/x": "b"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name in ["./b", "../logs/verifier/reward.txt", "/tests/test.sh", "here/c", *links]:
            member = tarfile.TarInfo(name)
            if name in links:
                member.type, member.linkname = tarfile.SYMTYPE, links[name]
            archive.addfile(member)
    with tarfile.open(fileobj=io.BytesIO(confined(packed.getvalue(), 1 << 20))) as kept:
        assert kept.getnames() == ["./b", "a/up", "here"]


def test_a_link_out_of_the_dataset_is_refused(tmp_path):
    write_task(tmp_path, "odd")
    (tmp_path / "private").write_text("mine")
    (tmp_path / "tasks/odd/tests/data").symlink_to(tmp_path / "private")
    with pytest.raises(BadRequest, match="leads out of the dataset"):
        harbor_eval(tmp_path)


def test_a_glob_does_not_hand_the_tests_to_the_agent(tmp_path):
    write_task(tmp_path, "a")
    (tmp_path / "agent.sh").write_text("true")
    loaded = harbor_eval(tmp_path, {"command": "sh agent.sh", "files": ["**/*.sh"]})
    assert [file.path for file in loaded.body.harness.files] == ["agent.sh"]
