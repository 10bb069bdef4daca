import sys
import textwrap


def python_eval(api, source, tasks=("a", "b"), *, harness=None, **options):
    """Each case is named after its task, and expects it back."""
    files = [api.upload("agent.py", textwrap.dedent(source).encode())]
    agent = {"id": "agent", "python": "agent:answer", "interpreter": sys.executable, "files": files}
    cases = [{"id": task, "task": task, "expected": task} if isinstance(task, str) else task for task in tasks]
    return {
        "dataset": {"id": "words", "cases": cases},
        "harness": agent | (harness or {}),
        "graders": [{"id": "answer-match", "config": {"mode": "exact"}}],
        "retries": 0,
        "concurrency": 16,
    } | options


def results_of(card):
    return card["scorecard"]["results"]


def by_case(card):
    return {result["caseId"]: result for result in results_of(card)}


def answer_of(result):
    replies = [event for event in result["trace"] if event["kind"] == "message" and event["role"] == "assistant"]
    return replies[-1]["text"]


def log_of(result, stream="stdout"):
    return "".join(event["text"] for event in result["trace"] if event.get("stream") == stream)


def endings_of(card):
    return {case: result.get("failure", {}).get("message", result["outcome"]) for case, result in by_case(card).items()}
