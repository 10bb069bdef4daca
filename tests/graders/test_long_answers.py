import pytest

from judges.graders.matching.wording import equals


@pytest.mark.parametrize(
    ("answer", "expected", "same"),
    [
        ("Paris " * 5000, "Paris", False),
        ("Paris " * 5000, "paris\n" * 5000, True),
        (" " * 5000 + "Paris", "Paris", True),
        ("\u200b \x1b[0m" * 5000 + "Paris", "Paris", True),
        ("\\boxed{ " * 23 + "Paris" + " }" * 23 + " " * 5000, "Paris", True),
    ],
    ids=["repeated", "long on both sides", "spaces", "invisible", "wrapped"],
)
def test_length_alone_never_decides(answer, expected, same):
    assert equals(answer, expected) is same
