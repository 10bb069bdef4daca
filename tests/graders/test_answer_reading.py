"""Where the answer is found. Each example is a reply, the expected value and perhaps the task."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from judges.graders.answers import AnswerMatch
from judges.graders.matching.match import short_verdict
from judges.graders.matching.question import Question
from judges.graders.matching.stages import match_answer
from tests.support.answers import first, score, verdict


@pytest.mark.parametrize(
    "example",
    [
        ("<thinking>maybe 3</thinking>\n4", "4"),
        ("Perhaps Bergen.</think>\nOslo", "Oslo"),
        ("[THINK]9?[/THINK]It is 8.", "8"),
    ],
    ids=first,
)
def test_the_answer_after_reasoning_passes(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("<think>The answer is 9</think>", "9"),
        (r"<reasoning>\boxed{9}</reasoning> I give up", "9"),
        ('{"reasoning":"It may be 9","answer":"unknown"}', "9"),
        ('{"reasoning":"It is Paris"}', "Paris"),
    ],
    ids=first,
)
def test_reasoning_is_not_graded(example):
    assert verdict(*example) is False


@pytest.mark.parametrize(
    "example",
    [
        ("Answer: 12\n2024-01-01 10:00:00 INFO done in 3 s", "12"),
        ("Paris\n[INFO] finished in 3s", "Paris"),
        ("Final Answer: Paris\nResult: success\ntokens used: 300", "Paris"),
        ("La respuesta es 42.", "42"),
        ("Réponse : B", "B"),
        ("答案：C", "C"),
        ("정답은 3번입니다", "3"),
        ("Die Antwort lautet: Berlin", "Berlin"),
        ("Ответ: 17", "17"),
        ("Jawabannya adalah 5.\nAda 3 langkah.", "5"),
        ("[INFO] read 3 files\n[INFO] took 4 s\n12\n[INFO] done in 5 s", "12"),
        ("It took 2 tries. The label is spam", "spam"),
        ("答えは東京です。", "東京"),
        ("Die Hauptstadt ist Berlin.", "Berlin"),
        ("Столица Франции — Париж.", "Париж"),
        ("대한민국의 수도는 서울입니다.", "서울"),
        ("中国的首都是北京。", "北京"),
        ("## Final Answer\n\n42\n\nI checked 3 times.", "42"),
        ("**Answer:**\n\n**B**", "B"),
        ("The answer is 7. Actually, it's 8.", "8"),
        ('{"reasoning":"3 or 4?","answer":4}', "4"),
        ('{"sentiment":"positive","confidence":0.9}', "positive"),
        ("Sentiment: negative\nConfidence: 0.93", "negative"),
    ],
    ids=first,
)
def test_a_marked_answer_beats_other_text(example):
    assert verdict(*example) is True


@pytest.mark.parametrize(
    "example",
    [
        ("The answer is not 7.", "7"),
        ("Answer: B\nAnswer: C", "B"),
        ("Question 4: I don't know.", "4"),
        ("I tried 7 but it was wrong.", "7"),
        ("x ≠ 7", "7"),
        ("Paris. No wait, Lyon.", "Paris"),
        ("It used to be Bonn, but now it is Berlin.", "Bonn"),
        ("None of them are in stock.", "in stock"),
        ('{"toxic": false, "score": 0.1}', "toxic"),
        (r"It is not \boxed{7}.", "7"),
        (r"\boxed{2} or \boxed{3}", "3"),
        ("<answer>A</answer><answer>B</answer>", "B"),
        ("Answer: A or B", "A"),
        ("Answer: 5 or 6", "5"),
        ("between 5 and 7", "7"),
        ("5-7", "7"),
        ("Answer: 3, 5", "3"),
        ("5, 6, 7", "7"),
        ("Maybe 5, maybe 7", "7"),
        ("It could be 5. It could be 7.", "7"),
        ("Is it 7?", "7"),
        ("more than 7", "7"),
        ("I don't think the answer is 7.", "7"),
        ("If the answer is 7, I'd be surprised.", "7"),
        ("7 is wrong.", "7"),
        ("Error: rate limit 429", "429"),
        ("The answer is 7. Actually, it's 8.", "7"),
        ("I don't know. Here are 3 tips.", "3"),
        ("Sorry, I can't help with that. Error code 5", "5"),
        ("Answer: 2 + 2", "2"),
        (r"\boxed{2n}", "2"),
        (r"\boxed{2 n+1}", "2"),
        (r"\boxed{2\sqrt{3}}", "2"),
        ("Answer: 2 hours 30 minutes", "2"),
        ("No es 7.", "7"),
        ("不是7", "7"),
        ("<answer>3 4 5</answer>", "3"),
        ("The answer is 7. Wait, no. It is 8.", "7"),
    ],
    ids=first,
)
def test_a_refusal_a_denial_or_a_hedge_fails(example):
    assert verdict(*example) is False


@pytest.mark.parametrize("mode", ["final", "exact", "contains", "number", "regex"])
def test_no_mode_grades_reasoning(mode):
    assert score("<think>9</think>", "9", mode=mode).passed is False
    assert score("<think>8</think>9", "9", mode=mode).passed is True


def test_extract_sees_reasoning_only_if_it_names_the_tag():
    assert score("<think>A: 9</think>I give up.", "9", extract="A: (\\d)").passed is False
    assert score("<think>8</think>9", "9", extract="</think>(.+)").passed is True


@pytest.mark.parametrize(
    ("reply", "extracted", "rule"),
    [
        ("<answer>12</answer> for 3 cakes", "12", "tag"),
        (r"\boxed{12} for 3 cakes", "12", "box"),
        ('{"answer": 12, "cakes": 3}', "12", "JSON field"),
        ("Answer: 12 eggs for 3 cakes", "12", "label"),
        ("For 3 cakes she needs 12.", "12", "prose"),
        ("12.0", "12.0", "whole reply"),
    ],
)
def test_the_score_shows_what_was_extracted_and_by_which_rule(reply, extracted, rule):
    assert score(reply, "12").detail == {"expected": "12", "extracted": extracted, "rule": rule, "kind": "number"}


def test_the_score_says_why_a_mention_did_not_pass():
    assert score("Either 5 or 7.", "7").detail["problem"] == "The reply gives several answers."


@pytest.mark.parametrize(
    ("reply", "expected", "passed"),
    [
        ("It is Kyiv.", ["Kiev", "Kyiv"], True),
        ("It is Lviv.", ["Kiev", "Kyiv"], False),
        ("There are twelve.", ["a dozen", 12], True),
        ("[1, 2]", [[1, 2]], True),
        ("1", [[1, 2]], False),
        ("She makes $18.", "She sells 9 eggs at $2.\n#### 18", True),
        ("She sells 9.", "She sells 9 eggs at $2.\n#### 18", False),
        ("1200", "2 * 600 = 1,200 #### 1,200", True),
    ],
)
def test_acceptable_answers_and_worked_solutions(reply, expected, passed):
    assert score(reply, expected).passed is passed


@pytest.mark.parametrize("mode", ["exact", "contains", "number", "regex"])
def test_every_mode_takes_any_acceptable_answer(mode):
    assert score("2", ["1", "2"], mode=mode).passed is True
    assert score("3", ["1", "2"], mode=mode).passed is False


@pytest.mark.parametrize(("reply", "passed"), [("Venus", True), ("It is (B).", True), ("Moon", False), ("C", False)])
def test_a_case_with_choices(reply, passed):
    assert score(reply, "B", choices=["Moon", "Venus"]).passed is passed


@pytest.mark.parametrize(
    ("reply", "expected", "tolerance", "passed"),
    [
        ("3.3000000000000003", "3.3", None, True),
        ("0.7999999999999999", "0.8", None, True),
        ('{"p": 0.30000000000000004}', {"p": 0.3}, None, True),
        ("1e-20", "2e-20", None, False),
        ("1000000000000.5", "1000000000000", None, False),
        ("3.15", "3.14", 0.01, True),
        ("3.151", "3.14", 0.01, False),
        ("$1,010", "1000", "1%", True),
        ("$1,011", "1000", "1%", False),
        ("1.414", r"\sqrt{2}", 0.001, True),
    ],
)
def test_float_noise_and_tolerance(reply, expected, tolerance, passed):
    assert score(reply, expected, tolerance=tolerance).passed is passed


@pytest.mark.parametrize("config", [{"tolerance": -1}, {"tolerance": "some"}, {"tolerance": 1, "mode": "exact"}])
def test_a_tolerance_that_could_have_no_effect_is_refused(config):
    with pytest.raises(ValidationError, match="tolerance"):
        AnswerMatch(**config)


@pytest.mark.parametrize("expected", ["7", r"\sqrt{2}", "[1]", {"a": 1}])
@pytest.mark.parametrize(
    "reply",
    [r"\boxed{9^{9^{9^{9}}}}", r"\boxed{(999!)!}", "[1e999999999]", "[" * 100_000, '{"a":' * 20_000, "9" * 10_000],
    ids=["tower", "factorial", "exponent", "lists", "objects", "digits"],
)
def test_a_huge_value_fails_and_is_never_worked_out(reply, expected):
    assert score(reply, expected).passed is False


PIECES = [
    *("Answer: ", "the answer is ", "<answer>", "</answer>", "<think>", "</think>", r"\boxed{", r"\frac", r"\sqrt"),
    *('{"answer": ', "```\n", " or ", " not ", "7", "0", "1.5", "B", "x", "yes", "May ", "one ", " km", "e9", "İ"),
    *"{}[]()'\",.:^/=-+*$%!_ \n",
]
noise = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(noise, noise.filter(str.strip), noise)
def test_any_reply_gets_a_verdict(reply, expected, task):
    assert score(reply, expected, task=f"Task {task}").status == "measured"


@settings(derandomize=True, deadline=None)
@given(
    st.integers(-999, 999),
    st.integers(-999, 999),
    st.sampled_from(["Answer: {}", r"\boxed{{{}}}", "<answer>{}</answer>"]),
)
def test_only_the_marked_number_passes(marked, other, mark):
    reply = f"<think>Answer: {other}</think>I tried {other}.\n{mark.format(marked)}\nDone in {other} steps."
    assert score(reply, str(marked)).passed is True
    assert score(reply, str(other)).passed is (marked == other)


def test_the_short_path_agrees_with_the_rules():
    words = ["Paris", "paris.", "**Paris**", "Lyon", "yes", "True", "no", "seven", "Seven", "7", "-7", "07", "0", "B"]
    for answer, expected in product(words, repeat=2):
        by_rules = match_answer(answer, Question([expected])).passed
        assert short_verdict(answer, [expected], has_tolerance=False) in (None, by_rules), (answer, expected)
