"""Harbor task folders for tests."""

import yaml

from everdict.client import load_eval

REWARD = "#!/bin/sh\nif {}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"
PREBUILT = '[environment]\ndocker_image = "testbed/busybox"\n'
SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'


def write_task(folder, name, toml=PREBUILT, check="[ -e done ]", solution="touch done", files=None):
    parts = {"task.toml": toml, "instruction.md": "Do it.\n", "tests/test.sh": REWARD.format(check)}
    parts["solution/solve.sh"] = f"#!/bin/sh\n{solution}\n"
    for path, content in (parts | (files or {})).items():
        if content is not None:
            target = folder / "tasks" / name / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content if isinstance(content, bytes) else content.encode())


def harbor_eval(folder, harness="oracle", dataset=None, **options):
    harness = {"id": harness} if isinstance(harness, str) else harness
    document = {"dataset": {"harbor": "tasks"} | (dataset or {}), "harness": harness, "retries": 0} | options
    (folder / "eval.yaml").write_text(yaml.safe_dump(document))
    return load_eval(folder / "eval.yaml")


def results_of(api, loaded):
    card = api.settled(api.client.submit(loaded).id)
    return {result["caseId"]: result for result in card["scorecard"]["results"]}
