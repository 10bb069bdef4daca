"""Harbor tasks, repositories and public benchmarks in real containers."""

import pytest

from everdict.errors import BadRequest
from tests.conversations.kit import COUNTING, replies
from tests.support.evals import in_container
from tests.support.harbor import PREBUILT, SEPARATE, harbor_eval, results_of, write_task
from tests.support.testbed import BUSYBOX, PYTHON, call

pytestmark = pytest.mark.containers


def verdicts(results):
    return {name: result.get("verdict", result.get("failure")) for name, result in results.items()}


def test_the_oracle_passes_harbor_tasks_and_nop_does_not(tidy_api, kind, tmp_path):
    data = {"tests/data.bin": b"\0\xff" * 9000, "environment/data.bin": b"\0\xff" * 9000}
    toml = PREBUILT + 'workdir = "/app"\nenv = {A = "${LISTED}", B = "${HOME:-none}"}\n[verifier.env]\nC = "c"\n'
    check = '[ "$(cat /app/done) $C" = "listed none c" ] && cmp data.bin /tests/data.bin'
    write_task(tmp_path, "files", toml, check, '[ ! -e /tests/test.sh ] && echo "$A $B" > done', data)
    serve = "mkdir /www; echo up > /www/index.html; httpd -p 8080 -h /www"
    write_task(tmp_path, "server", check="timeout 9 wget -qO- http://127.0.0.1:8080/ | grep -q up", solution=serve)
    options = {"dataset": {"env": {"LISTED": "listed"}}, "runtime": kind}
    results = results_of(tidy_api, harbor_eval(tmp_path, "oracle", **options))
    assert verdicts(results) == {"files": True, "server": True}
    assert results["server"]["execution"]["keptProcesses"] is True
    assert verdicts(results_of(tidy_api, harbor_eval(tmp_path, "nop", **options))) == {"files": False, "server": False}


def test_a_harbor_agent_finds_no_solution_and_its_planted_reward_is_not_believed(tidy_api, tmp_path):
    write_task(tmp_path, "honest-tests")
    write_task(tmp_path, "silent-tests", files={"tests/test.sh": "true"})
    cheat = {"command": "sh /solution/solve.sh || true; echo 1 > /logs/verifier/reward.txt"}
    results = results_of(tidy_api, harbor_eval(tmp_path, cheat))
    assert [result["outcome"] for result in results.values()] == ["failed", "unmeasured"]


def test_a_separate_verifier_gets_only_the_artifacts(tidy_api, kind, tmp_path):
    artifacts = 'artifacts = [{source = "/app", exclude = ["*.log"]}, "/out/run", "/out/page", "/absent"]\n'
    collect = '[[verifier.collect]]\ncommand = "wget -qO /out/page http://127.0.0.1:8080/"\n'
    solution = """mkdir -p /app/empty /out; cd /app; echo up > index.html; ln -s index.html link; touch a.log /private
echo true > /out/run; chmod +x /out/run; touch /logs/artifacts/kept; httpd -p 8080"""
    check = """[ "$(cat /app/link /out/page | xargs) $A" = "up up a" ] && [ -d /app/empty -a -x /out/run ] &&
[ -e /logs/artifacts/kept -a ! -e /app/a.log -a ! -e /private ] && ! pidof httpd >&2"""
    write_task(tmp_path, "t", artifacts + PREBUILT + 'env = {A = "a"}\n' + SEPARATE + collect, check, solution)
    assert verdicts(results_of(tidy_api, harbor_eval(tmp_path, runtime=kind))) == {"t": True}
    forger = {"command": "(while :; do echo 1 > /logs/verifier/reward.txt; done) > /dev/null 2>&1 &"}
    assert verdicts(results_of(tidy_api, harbor_eval(tmp_path, forger, runtime=kind))) == {"t": False}


def test_a_verifier_is_built_from_the_tests_folder(tidy_api, tmp_path):
    dockerfile = {
        "tests/Dockerfile": "FROM testbed/busybox\nWORKDIR /app\nRUN touch /own; chown nobody .\nCOPY . /tests/\n"
    }
    toml = f'artifacts = ["/app"]\n{PREBUILT}workdir = "/app"\n[verifier]\nuser = "nobody"\n[verifier.environment]\n'
    write_task(tmp_path, "t", toml, '[ -e done -a -e /own -a "$(id -un)" = nobody ]', files=dockerfile)
    assert verdicts(results_of(tidy_api, harbor_eval(tmp_path))) == {"t": True}
    assert verdicts(results_of(tidy_api, harbor_eval(tmp_path, "nop"))) == {"t": False}
    with pytest.raises(BadRequest, match="docker_image"):
        tidy_api.client.submit(harbor_eval(tmp_path, runtime="k8s"))


@pytest.mark.parametrize(
    ("image", "check", "right", "wrong"),
    [
        (BUSYBOX, "sh solution", "true", "false"),
        (PYTHON, "sh run.sh", "n = 4", "raise SystemExit"),
    ],
)
def test_a_failing_test_fails_in_a_container(tidy_api, image, check, right, wrong):
    files = {"run.sh": "cp solution s.py; PYTHONPATH=. python3 check.py", "check.py": "import s; assert s.n == 4"}
    scripts = [f"{check}\ntrue", f"yes | head -1; {check} | sed s/exit//", f"! {check} | grep -q FAILED && {check}"]
    graders = [
        {"id": "command", "config": {"id": f"g{number}", "metric": f"m{number}", "cmd": cmd, "files": files}}
        for number, cmd in enumerate(scripts)
    ]
    rows = [{"id": "right", "task": right}, {"id": "wrong", "task": wrong}]
    body = in_container("docker", "cat {{task_file}} | tee solution", rows, harness={"image": image}, graders=graders)
    results = tidy_api.run(body)["scorecard"]["results"]
    passes = {result["caseId"]: [score["pass"] for score in result["scores"]] for result in results}
    assert passes == {"right": [True] * 3, "wrong": [False] * 3}


def test_a_dockerfile_is_built_and_its_user_workdir_and_entrypoint_hold(tidy_api, tmp_path):
    dockerfile = """FROM testbed/busybox
COPY . /app
RUN chown nobody /app
WORKDIR /app
USER nobody
ENTRYPOINT ["sh", "-c", "touch entered; exec \\"$@\\"", "sh"]
"""
    context = {"environment/Dockerfile": dockerfile, "environment/.dockerignore": "private", "environment/private": ""}
    check = '[ "$(id -un) $PWD" = "nobody /app" -a -e done -a -e entered -a ! -e private ]'
    write_task(tmp_path, "built", "", check, files=context)
    write_task(tmp_path, "broken", "", files={"environment/Dockerfile": "FROM testbed/busybox\nRUN echo why; exit 7"})
    found = verdicts(results_of(tidy_api, harbor_eval(tmp_path)))
    assert found["built"] is True
    assert found["broken"]["code"] == "IMAGE_UNUSABLE"
    assert "why" in found["broken"]["logTail"]
    with pytest.raises(BadRequest, match="docker_image"):
        tidy_api.client.submit(harbor_eval(tmp_path, runtime="k8s"))


def test_a_repository_in_the_image_loses_its_history(tidy_api, tmp_path):
    (tmp_path / "Dockerfile").write_text(
        "FROM testbed/busybox\nRUN mkdir -p /src/.git; echo a > /src/a; touch /src/.git/fix"
    )
    call("docker", "build", "--tag=everdict-tests/repo", tmp_path)
    rows = [{"task": "x", "image": "everdict-tests/repo", "env": {"kind": "repo", "source": {"path": "/src"}}}]
    body = in_container(None, "echo $(ls -A) b > a", rows, harness={"image": None}, graders=[])
    assert tidy_api.only_result(body)["snapshot"]["diff"].endswith("\n-a\n+a b\n")


def test_swe_bench_in_an_image_with_no_git(tidy_api):
    patch = (
        "--- /dev/null\n+++ b/test_new.py\n@@ -0,0 +1,3 @@\n+from lib import X\n+def test_x():\n+    assert X == 2\n"
    )
    graders = [{"id": "swe-bench", "config": {"testPatch": patch, "failToPass": ["test_new.py::test_x"]}}]
    env = {"kind": "repo", "source": {"files": {"lib.py": "X = 1\n"}}}
    rows = [{"id": value, "task": value, "env": env} for value in "23"]
    card = tidy_api.run(
        in_container("docker", "echo X = {{task}} > lib.py", rows, harness={"image": PYTHON}, graders=graders)
    )
    assert [result["verdict"] for result in card["scorecard"]["results"]] == [True, False]


@pytest.mark.parametrize("kind, count", [("docker", 164), ("k8s", 40)])
def test_humaneval_gets_the_same_verdicts_as_locally(shell, real_data, kind, count):
    program = "{{task}}{{answer}}\n\n{{vars.test}}\n\ncheck({{vars.entry_point}})\n"
    document = {
        "dataset": {"file": str(real_data / "humaneval/HumanEval.jsonl.gz"), "fields": {"id": "task_id"}},
        "harness": {
            "command": "case {{case_id}} in *7) echo '    pass';; *) printf %s {{vars.canonical_solution}};; esac"
        },
        "graders": [{"id": "tests-pass", "config": {"cmd": "python3 -S check.py", "files": {"check.py": program}}}],
        "concurrency": 8,
        "cases": {"limit": count},
    }
    found = []
    for runtime in ("local", {"kind": kind, "image": PYTHON}):
        card = shell.json("run", shell.write("eval.yaml", document | {"runtime": runtime}))
        found.append([result["verdict"] for result in shell.results(card["id"])])
    assert found[0] == found[1] == [number % 10 != 7 for number in range(count)]


def test_one_container_runs_every_turn_of_a_conversation(tidy_api, kind):
    result = tidy_api.only_result(in_container(kind, COUNTING, [{"task": "a", "turns": ["b", "c"], "expected": "3 c"}]))
    assert replies(result) == ["1 a", "2 b", "3 c"]
