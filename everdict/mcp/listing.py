"""This module says which tools a client is shown. All of them together would fill a model's context."""

from everdict.errors import BadRequest

VARIABLE = "EVERDICT_MCP_TOOLS"

# They are in the order of a usual job. The tool of a new route stays unlisted until it is named here.
USUAL = (
    "run_scorecard",
    "wait_for_scorecard",
    "get_scorecard",
    "get_scorecard_groups",
    "list_scorecard_verdicts",
    "get_run",
    "get_run_logs",
    "diff_scorecards",
    "gate_scorecards",
    "set_baseline",
    "list_baselines",
    "top_up_scorecard",
    "list_scorecards",
    "retry_scorecard",
    "resume_scorecard",
    "cancel_scorecard",
    "score_scorecard",
    "label_scorecard_runs",
    "get_matrix",
    "list_matrix_cases",
    "list_graders",
    "list_datasets",
    "list_dataset_cases",
    "list_harnesses",
    "describe_shape",
    "find_tools",
    "call_read_tool",
    "call_write_tool",
)


def lists_all(choice: str, where: str) -> bool:
    if choice not in ("", "usual", "all"):
        raise BadRequest(f"{where}: should be `usual` or `all`, not {choice[:100]!r}.")
    return choice == "all"
