from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everdict.errors import BadRequest
from tests.support.answers import score


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("  PARIS\n", "Paris"),
        ('**"Paris."**', "paris"),
        ("I thought hard.\n\n**Final answer:** `Paris`.", "Paris"),
        ("The answer is Paris!", "Paris"),
        ("```text\nParis\n```", "Paris"),
        ("## Paris", "Paris"),
        ("\x1b[32mParis\x1b[0m", "Paris"),
        ("cafe\u0301", "CAFÉ"),
        ("ＳＴＲＡＳＳＥ", "Straße"),
        ("it’s  here", "it's here"),
        ("one\ntwo", "one two"),
        ("C++.", "c++"),
        ("?", "?"),
        ("That makes $1,250.00.", "1250"),
        ("It is −7 degrees", "-7"),
        ("a loss of -$5", "-5"),
        ("so 3/4", "0.75"),
        (r"$\boxed{\frac{3}{4}}$", "3/4"),
        ("1½", "1.5"),
        ("about .5", "1/2"),
        ("10-7", "7"),
        ("-**5**", "-5"),
        ("It is **5** km/h", "5"),
        ("the total — 5", "5"),
        ("答案是42。", "42"),
        ("1e3", "1,000"),
        ("50%", "50"),
        ("Version 1.2.3 is it.\nAnswer: 1.2.3", "1.2.3"),
    ],
)
def test_the_same_answer_passes(answer, expected):
    assert score(answer, expected).passed is True


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("not guilty", "guilty"),
        ("Wrong answer: guilty", "guilty"),
        ("guilty\nNo, on reflection: innocent", "guilty"),
        ("C++", "C"),
        ("C#", "C"),
        ("C", "C++"),
        ("A*", "A"),
        ("NET", ".NET"),
        ("init", "__init__"),
        ("", "x"),
        ("...", "?"),
        ("I count 48", "8"),
        ("7", "-7"),
        ("-7", "7"),
        (".5", "5"),
        ("8, or perhaps 9", "8"),
        ("10²", "102"),
        ("10²", "10"),
        ("2^3", "3"),
        ("1.2.3", "3"),
        ("1,5", "5"),
        ("1,5", "15"),
        ("3:45", "45"),
        ("H2", "2"),
        *((answer, "2") for answer in (r"\frac{\sqrt{3}}{2}", r"\sqrt{2}", "√2", "x^2", "pi/2", r"2\pi")),
        *((answer, "5") for answer in ("-**5**", "-(5)", "—5", "2**5", "10^(5)", "5k", "5 million")),
        ("1 500", "500"),
        ("1/0", "1"),
        ("2 1/2", "1/2"),
        ("0.3333", "1/3"),
        ("9007199254740993", "9007199254740992"),
        ("1e999999999", "1"),
    ],
)
def test_a_different_answer_fails(answer, expected):
    assert score(answer, expected).passed is False


@pytest.mark.parametrize(
    ("mode", "answer", "expected", "passed"),
    [
        ("exact", "Thinking\nParis", "Paris", False),
        ("exact", "1.0", "1", False),
        ("exact", "'paris'", "Paris", True),
        ("contains", "It is in Paris, France.", "paris", True),
        ("contains", "non-toxic", "toxic", False),
        ("contains", "A Parisian", "paris", False),
        ("contains", "I like C++", "C", False),
        ("contains", "I can't", "can", False),
        ("contains", "It is -7 or 7.5 or 17", "7", False),
        ("contains", "首都是北京。", "北京", True),
        ("number", "She has 18 left", "9 * 2 = 18\n#### 18", True),
        ("regex", "Order AB-12 shipped", r"ab-\d+", True),
        ("regex", "bad\nok", r"^ok$", False),
    ],
)
def test_modes(mode, answer, expected, passed):
    assert score(answer, expected, mode=mode).passed is passed


def test_the_last_extracted_match_counts_and_no_match_fails():
    found = score("For example:\n#### 3\nMine:\n#### 11\nDone at 5", "11", extract="#### (.+)")
    assert found.passed is True
    assert found.detail == {"expected": "11", "extracted": "11", "rule": "extract"}
    assert score("11", "11", extract="#### (.+)").passed is False


def test_an_answer_is_never_evaluated(tmp_path):
    assert score(f"__import__('pathlib').Path('{tmp_path}/made').touch() or 2+2", "4", mode="number").passed is False
    assert not (tmp_path / "made").exists()


def test_a_cut_answer_is_graded_only_by_modes_that_read_its_end():
    assert score("x\n5", "5", cut=True).passed is True
    assert score("the rest", "5", cut=True, extract="is (.)").status == "unmeasured"
    assert score("fine", "^(?!.*error)", cut=True, mode="regex").status == "unmeasured"


def test_a_runaway_pattern_is_unmeasured():
    assert score("a" * 60 + "!", "x", extract="(a|aa)+$").reason == "grader_timeout"


@pytest.mark.parametrize(("expected", "mode"), [(None, "final"), (" ", "exact"), ("many", "number"), ("(", "regex")])
def test_a_case_that_cannot_be_graded_is_bad_input(expected, mode):
    with pytest.raises(BadRequest, match="the case 'c'"):
        score("x", expected, mode=mode)


@given(st.integers(-(10**20), 10**20), st.integers(-(10**20), 10**20), st.sampled_from(["{}", "{:,}", "{:,}.00"]))
def test_integers_match_by_exact_value(given_answer, expected, spelling):
    assert score(f"Total: {spelling.format(given_answer)}.", str(expected)).passed is (given_answer == expected)
    assert score(f"Total: {spelling.format(expected)}.", str(expected)).passed


@given(st.fractions(max_denominator=1000, min_value=-100, max_value=100), st.integers(1, 9))
def test_fractions_match_however_they_are_reduced(value, factor):
    assert score(f"{value.numerator * factor}/{value.denominator * factor}", str(value)).passed
    assert not score(str(value + Fraction(1, 10**9)), str(value)).passed


@given(st.text(min_size=1).filter(lambda text: any(map(str.isalnum, text))), st.text())
def test_text_matches_itself_and_nothing_crashes(text, other):
    for mode in ("final", "exact", "contains"):
        assert score(text, text, mode=mode).passed
        assert score(other, text, mode=mode).status == "measured"
