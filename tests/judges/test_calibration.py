import csv
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorecards.rules.statistics.calibration import JudgedRun, calibrate, corrected_rate, transferred_rate

# The true pass rate, and the judge's sensitivity and specificity.
WORLDS = [(0.7, 0.95, 0.9), (0.5, 0.65, 0.6), (0.95, 0.9, 0.5), (0.1, 0.99, 0.7), (0.6, 0.8, 0.2)]


def table(both_pass, false_pass, false_fail, both_fail, unlabelled=()):
    pairs = [(True, True)] * both_pass + [(True, False)] * false_pass + [(False, True)] * false_fail
    pairs += [(False, False)] * both_fail + [(verdict, None) for verdict in unlabelled]
    return [JudgedRun(str(number), *pair) for number, pair in enumerate(pairs)]


def simulated(rng, world, cases, labelled, trials=1):
    """The trials of a case are all alike, which is the worst that they can be."""
    rate, sensitivity, specificity = world
    runs = []
    for number in range(cases):
        truth = rng.random() < rate
        verdict = rng.random() < (sensitivity if truth else 1 - specificity)
        runs += [JudgedRun(str(number), verdict, truth if number < labelled else None)] * trials
    return runs


def coverage(estimates, truth):
    intervals = [estimate.interval for estimate in estimates if estimate.interval]
    assert len(intervals) > len(estimates) / 4
    return sum(interval.low <= truth <= interval.high for interval in intervals) / len(intervals)


def test_a_worked_example():
    report = calibrate(table(20, 5, 10, 15, [True] * 25 + [False] * 25))
    figures = (report.agreement, report.kappa, report.sensitivity, report.specificity, report.corrected_pass_rate)
    assert [figure.value for figure in figures] == pytest.approx([0.7, 0.4, 2 / 3, 0.75, 0.6])
    # The large-sample interval for this table is 0.15 to 0.65.
    assert (report.kappa.interval.low, report.kappa.interval.high) == pytest.approx((0.15, 0.65), abs=0.06)
    assert report.judged == 100
    assert report.labelled == 50
    assert report.confusion.false_pass == 5
    assert report.warnings == []


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(("labelled", "trials"), [(10, 1), (60, 1), (25, 3)])
def test_the_corrected_rate_covers_the_truth(world, labelled, trials):
    rng = random.Random(1)
    estimates = [corrected_rate(simulated(rng, world, 120, labelled, trials)) for _ in range(300)]
    assert coverage(estimates, world[0]) >= 0.93


@pytest.mark.parametrize("world", WORLDS[:4])
def test_a_rate_carried_over_to_other_runs_covers_the_truth(world):
    rng = random.Random(2)
    estimates = [
        transferred_rate(simulated(rng, (0.5, *world[1:]), 40, 40), simulated(rng, world, 150, 0)) for _ in range(100)
    ]
    assert coverage(estimates, world[0]) >= 0.93


def test_labelling_mostly_the_judges_failures_does_not_bias_the_corrected_rate():
    report = calibrate(table(9, 1, 50, 50, [True] * 890))
    assert report.corrected_pass_rate.value == pytest.approx(0.86)
    assert "labelled runs only" in report.warnings[-1]


def test_a_judge_that_passes_everything_is_exposed():
    report = calibrate(table(15, 15, 0, 0, [True] * 70))
    assert report.judge_pass_rate.value == 1
    assert report.corrected_pass_rate.value == 0.5
    assert report.kappa.value == 0
    assert "better than chance" in report.warnings[0]


def test_it_says_what_cannot_be_estimated():
    report = calibrate(table(5, 0, 0, 0, [False]))
    assert "that the judge failed" in report.corrected_pass_rate.why_not
    assert report.kappa.value is report.specificity.value is report.corrected_pass_rate.value is None
    assert "chance" in calibrate(table(5, 5, 5, 5), table(1, 0, 0, 0)).corrected_pass_rate.why_not


@settings(max_examples=40)
@given(st.tuples(*[st.integers(0, 4)] * 4), st.lists(st.booleans(), max_size=5), st.booleans())
def test_every_estimate_lies_in_its_interval_or_has_a_reason(counts, rest, elsewhere):
    report = calibrate(table(*counts, rest), table(0, 0, 0, 0, rest) if elsewhere else None)
    for name in ("agreement", "kappa", "sensitivity", "specificity", "judge_pass_rate", "corrected_pass_rate"):
        figure = getattr(report, name)
        assert figure.why_not or -1 <= figure.interval.low <= figure.value <= figure.interval.high <= 1


def test_llmbar_gives_its_published_accuracies(real_data):
    with (real_data / "judge" / "llmbar_verdicts.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["subset"] == "Natural"]
    for judge, published in {"GPT-4": 0.955, "ChatGPT": 0.815, "LLaMA2": 0.805, "PaLM2": 0.83}.items():
        # A pass means that the first output is the better one. The authors count a reply with no winner as wrong.
        runs = [
            JudgedRun(row["item"], (row["winner"] == row["human"]) == (row["human"] == "1"), row["human"] == "1")
            for row in rows
            if row["judge"] == judge
        ]
        assert len(runs) == 200
        assert calibrate(runs).agreement.value == pytest.approx(published)
