import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from everdict.schemas.results import Findings
from everdict.wording.exceptions import last_exception
from everdict.wording.explanations import in_one_line
from scorecards.rules.causes.concentrations import Sample, concentrations, log_chance_of_so_many
from scorecards.rules.causes.grouping import MOST_CAUSES, CauseFinder
from scorecards.rules.causes.messages import are_alike, common_text, patterns_of
from scorecards.rules.causes.signs import Signs, signs_of
from scorecards.rules.verdicts.ladder import Decision
from tests.support.planted import answered, crashed, raised

NAMES = ["Ann Lee", "Bo", "Cyd", "Dee Ray", "Eli", "Fay", "Gus", "Hal", "Ida", "Jon"]
WORDS = ["apple", "pear", "plum", "fig", "lime", "kiwi", "date", "peach", "mango", "grape"]


def causes(results):
    finder = CauseFinder()
    for number, (findings, evidence) in enumerate(results):
        signs = Signs.read(signs_of(evidence).stored())
        if findings.scores and findings.scores[0].passed:
            finder.add_pass(signs)
        else:
            outcome = "error" if findings.failure and findings.failure.fault != "agent" else "failed"
            finder.add(number, number, findings, Decision(outcome, "objective", tuple(findings.scores)), signs)
    return {cause.name: len(cause.trials) for cause in finder.causes()}


def scored(grader, detail, metric=None):
    score = {"graderId": grader, "metric": metric or grader, "value": 0, "pass": False, "detail": detail}
    return Findings(scores=[score]), answered("no")[1]


@pytest.mark.parametrize(
    ("printed", "exception"),
    [
        ('Traceback (most recent call last):\n  File "a.py"\nshop.errors.OutOfStock: none\nleft', "OutOfStock: none"),
        (
            "Traceback (most recent call last):\n  x\nKeyError: 1\n\nTraceback (most recent call last):\n  y\nStop",
            "Stop",
        ),
        (
            "a.js:1\n  ^\n\nTypeError: x is not a function\n    at f (a.js:1)\n\nNode.js v22",
            "TypeError: x is not a function",
        ),
        ('Exception in thread "main" java.io.IOException: full\n\tat A.main(A.java:3)', "IOException: full"),
        ("panic: nil map\n\ngoroutine 1 [running]:", "panic: nil map"),
        ("thread 'main' panicked at src/main.rs:2:5:\nno more\nnote: run with", "panic: no more"),
        ("E       AssertionError: 1 != 2\r\n1 failed", "AssertionError: 1 != 2"),
        (
            "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: unhandled (1 sub-exception)\n"
            f"  +-+{'-' * 16} 1 {'-' * 16}\n    | Traceback (most recent call last):\n    |   x\n"
            f"    | shop.Closed: today\n    +{'-' * 36}\n",
            "Closed: today",
        ),
        ("There was no Error here", "None"),
    ],
)
def test_the_exception_is_found_in_what_a_program_printed(printed, exception):
    assert str(last_exception(printed)) == exception


@pytest.mark.parametrize(
    ("message_of", "name"),
    [
        (lambda n: f"order {n} has {n % 3} item{'s' if n % 3 != 1 else ''}", "order … has …"),
        (lambda n: f"request req_{n * 7919:x}z1 failed with 429", "request … failed with 429"),
        (lambda n: f"cannot reach https://shop.test/a/{WORDS[n % 10]}?b=c", "cannot reach …"),
        (lambda n: f"ids {list(range(n, 2 * n + 1))} are taken", "ids […] are taken"),
        (lambda n: f"no customer named {NAMES[n % 10]} in {NAMES[n // 4]}ville", "no customer named … in …"),
        (lambda n: f"there is no {WORDS[n % 10]} in stock", "there is no … in stock"),
        (lambda n: repr(WORDS[n % 10]), "…"),
        (lambda n: f"'invoice INV-{n} is gone'", "'invoice … is gone'"),
        (lambda n: f"cannot read this task: {' '.join(NAMES[n % 7 : 7 + n // 7])}".lower(), "cannot read this task: …"),
        (lambda n: f"cannot reach host-{'ab'[n % 2]}", "cannot reach …"),
        (lambda n: f"Pool(host='{WORDS[n % 2]}.shop.test', port=443) gave up", "Pool(host=…, port=443) gave up"),
        (lambda n: f"no such file: 'data/{WORDS[n % 2]}/prices.json'", "no such file: …"),
        (lambda n: f"no depot in {['New York', 'Århus'][n % 2]}", "no depot in …"),
        (lambda n: f"{['Mon', 'Tue'][n % 2]}, {n} {['Jan', 'Feb'][n // 10]} is taken", "… is taken"),
        (lambda n: f"'user {['mia_li', 'Omar'][n % 2]} is gone'", "'user … is gone'"),
        (lambda n: f"订单{n}不存在", "订单…不存在"),
    ],
)
def test_ids_numbers_and_names_split_no_group(message_of, name):
    assert causes(raised(f"ValueError: {message_of(n)}") for n in range(20)) == {f"ValueError: {name}": 20}


def test_different_faults_of_one_type_stay_apart():
    messages = ["order {} not found", "customer {} not found", "order {} is closed", "'price'", "'currency'"]
    messages += ["{{'message': 'prompt of {} tokens is too long'}}", "{{'message': 'key {} was revoked'}}"]
    messages += ["the account is read-only", "the account is rate-limited", "it failed: Forbidden", "it failed: Gone"]
    found = causes(raised(f"KeyError: {message.format(n)}") for message in messages for n in range(10))
    assert list(found.values()) == [10] * len(messages)


def test_a_common_message_is_not_merged_with_rare_ones_like_it():
    found = causes(raised(f"KeyError: {key!r}") for key in ["price"] * 40 + WORDS)
    assert found == {"KeyError: 'price'": 40, "KeyError: …": 10}


def test_messages_with_nothing_in_common_are_one_group():
    assert causes(map(crashed, WORDS)) == {"Crashed: messages that differ in each case": 10}


@pytest.mark.parametrize(
    ("result", "name"),
    [
        (crashed("KeyError: 1", "TIMEOUT"), "Timed out"),
        (crashed("", message="The agent raised shop.Closed: on Sundays"), "Closed: on Sundays"),
        (crashed("line 5 in f", message="The agent was killed by SIGSEGV."), "The agent was killed by SIGSEGV"),
        (crashed("APIError: no", "RATE_LIMITED", "It answered 429."), "Could not run: It answered 429"),
        (crashed("OSError: full", "UPSTREAM_ERROR", "It exited with code 75."), "Could not run: OSError: full"),
        (answered(" "), "Empty answer"),
        (answered("I’m unable to assist with that."), "Refused to answer"),
        (answered("I apologize, but I am unable to look up orders."), "Refused to answer"),
        (answered("That is not something I can do."), "Refused to answer"),
        (answered("null"), "Empty answer"),
        (answered("I apologize for the wait. It is no."), "Wrong answer"),
        (answered('{"a": ', expected='{"a": 1}'), "Ill-formed answer: not valid JSON"),
        (answered('{"a": 2}', expected='{"a": 1}'), "Wrong answer"),
        (answered("{2: 3}", expected="{}"), "Wrong answer"),
        (answered("I cannot help.", tools=[("find", '{"error": "down"}')]), "The tool find failed: down"),
        (answered("no", tools=[("find", "Error: down"), ("find", "found")]), "Wrong answer"),
        (answered("no", tools=[("find", {"error": None}), ("stats", "Error rate is 2%")]), "Wrong answer"),
        (scored("polite", {"expected": "contains: please"}), "Failed the check polite: contains: please"),
        (scored("shape", {"problem": "The answer is not JSON."}), "Ill-formed answer: not valid JSON"),
        (scored("tests", {"exitCode": 1, "output": "NameError: no x"}), "Failed the check tests with NameError"),
        (scored("judge:kind", "It was rude."), "Failed by the judge kind"),
    ],
)
def test_each_kind_of_cause_has_a_plain_name(result, name):
    assert causes([result]) == {name: 1}


@pytest.mark.parametrize(
    "output",
    [
        '{"status": "error", "message": "locked"}',
        '{"success": false, "reason": "locked"}',
        '{"content": [{"type": "text", "text": "locked"}], "isError": true}',
        '{"data": null, "errors": [{"message": "locked"}]}',
        f'{{"query": "{"x" * 200}", "error": {{"message": "locked"}}}}',
        "{'error': 'locked'}",
    ],
)
def test_a_tool_may_report_its_error_in_many_ways(output):
    fine = ("check", '{"ok": true, "errors": [], "paid": false, "status": "failed"}')
    assert causes([answered("no", tools=[("find", output), fine])]) == {"The tool find failed: locked": 1}


def test_a_short_line_keeps_each_fact_apart():
    findings, _ = answered("Your flight " + "and so on " * 30 + "is booked.", expected="A refund of the whole fare")
    line = in_one_line(findings, 140)
    assert line.startswith("expected: A refund of the whole fare; actual: Your flight")
    assert line.count("…") == 1


def test_a_short_line_names_an_exception_once():
    findings, _ = crashed("Traceback (most recent call last):\n  x\nKeyError: 1", message="It raised KeyError: 1")
    assert in_one_line(findings) == "agent: It raised KeyError: 1"


def test_a_tools_error_that_passing_trials_have_too_is_no_cause():
    def tools(n):
        return [("cache", f"Error: miss {n}")] if n % 2 else []

    results = [answered(answer, tools=tools(n)) for n in range(10) for answer in ("yes", "yes", "no")]
    results += [answered("no", tools=[("pay", "Error: declined"), *tools(n)]) for n in range(4)]
    assert causes(results) == {"Wrong answer": 10, "The tool pay failed: Error: declined": 4}


def test_the_rarest_of_very_many_causes_share_a_group():
    found = causes(scored(f"check{n}", None) for n in range(MOST_CAUSES + 5))
    assert found["Other causes, each of them rare"] == 5


@given(st.lists(st.text(st.sampled_from("ab C1'\",:[*…单\n"), max_size=20), min_size=1, max_size=12))
def test_any_messages_get_patterns_that_do_not_depend_on_their_order(messages):
    patterns = patterns_of(Counter(messages))
    assert patterns == patterns_of(Counter(reversed(messages)))
    for message, pattern in patterns.items():
        assert are_alike(pattern, pattern)
        assert "\n" not in common_text([message], pattern)


@pytest.mark.parametrize("table", [(5, 6, 10, 60), (40, 60, 70, 300), (3, 3, 3, 9), (900, 2000, 20_000, 100_000)])
def test_the_chance_is_fishers(table):
    seen, drawn, marked, total = table
    assert math.isclose(log_chance_of_so_many(*table), hypergeom.logsf(seen - 1, total, marked, drawn), rel_tol=1e-6)


def test_failures_at_random_are_seldom_concentrated():
    chance, alarms = random.Random(0), 0
    cases = [[(f"column{size}", str(chance.randrange(size))) for size in (2, 3, 5, 8, 20)] for _ in range(200)]
    totals = Counter(feature for case in cases for feature in case)
    for _ in range(400):
        samples = []
        for size in (4, 10, 16, 30):
            inside = Counter(feature for case in chance.sample(cases, size) for feature in case)
            samples.append(Sample(size, inside, totals - inside))
        alarms += any(concentrations(samples, len(cases), len(totals)))
    assert alarms <= 400 * 0.02


def test_a_name_of_any_usual_shape_splits_no_cause():
    names = ("Ann Lee", "Bo Chan", "Hal van Dam", "Pat O'Brien", "Anne-Marie McKay")
    assert set(patterns_of({f"user {name} not found": 20 for name in names}).values()) == {"user … not found"}


@pytest.mark.parametrize("repeats", [1, 12, 40])
def test_a_quoted_task_of_any_length_splits_no_group(repeats):
    tasks = ["Who sells red apples? ", "Count the blue boats. ", "When is Ann's train due? "]
    messages = ["KeyError: 'pears'", *(f"KeyError: {task * repeats!r}" for task in tasks)]
    assert set(patterns_of(dict.fromkeys(messages, 1)).values()) == {"KeyError : …"}
