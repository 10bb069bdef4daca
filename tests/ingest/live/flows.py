from tests.support.mock_model import MockModel, a_judge


def pull_and_judge(shell, platform, trace_id):
    with MockModel() as model:
        document = {
            "source": platform,
            "runs": [{"runId": trace_id}],
            "judges": [a_judge(model)],
            "traceSink": platform,
        }
        card = shell.json("ingest", "--eval", shell.write("pull.yaml", document))
    assert card["casePass"] == {"pass": 1, "total": 1}
    assert card["export"]["status"] == "succeeded"
    return card
