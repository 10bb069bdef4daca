import pytest

from tests.judges.kit import a_judge, evidence
from tests.support.mock_model import PASS, Said

SENTENCE = "The agent opened the file and read it. "


def ollama(window, kept):
    """Counts four characters as a token, and cuts as Ollama does: without a word, and reporting what it kept."""

    def reply(request):
        tokens = len(request.prompt) // 4
        return Said(PASS, usage={"prompt_tokens": kept if tokens > window else tokens})

    return reply


def judged(runner, model, reply, answer):
    model.say(reply)
    return runner(a_judge(model.spec())).judge(evidence(answer))


@pytest.mark.parametrize("kept", [4096, 4095, 2050], ids=["a whole window", "one token less", "half a window"])
@pytest.mark.parametrize("answer", [SENTENCE * 420, SENTENCE * 2000, "漢字" * 9000], ids=["barely", "far", "no spaces"])
def test_a_pass_on_a_prompt_that_was_cut_is_no_verdict(runner, model, kept, answer):
    [score] = judged(runner, model, ollama(4096, kept), answer).scores
    assert score.status == "unmeasured"
    assert f"read only {kept:,} tokens" in score.detail["problem"]


@pytest.mark.parametrize(
    ("window", "answer"),
    [(8000, SENTENCE * 820), (3777, SENTENCE * 460), (3777, "漢字" * 9000)],
    ids=["round", "odd", "CJK"],
)
def test_a_cut_is_seen_at_a_window_of_the_users_own(runner, model, window, answer):
    assert judged(runner, model, ollama(window, window), answer).scores[0].status == "unmeasured"


def test_a_long_prompt_that_fits_is_judged_in_one_call(runner, model):
    judgment = judged(runner, model, ollama(32768, 16386), SENTENCE * 2000)
    assert judgment.scores[0].passed
    assert len(judgment.calls) == 1


def test_a_count_that_equals_a_window_by_chance_is_accepted(runner, model):
    model.say(Said(PASS, usage={"prompt_tokens": 4096}), Said("{", cut_off=True, usage={"prompt_tokens": 4107}))
    judgment = runner(a_judge(model.spec())).judge(evidence(SENTENCE * 400))
    assert judgment.scores[0].passed
    assert [call.input_tokens for call in judgment.calls] == [4096, 4107]


def test_a_placeholder_count_is_no_sign_of_a_cut(runner, model):
    assert judged(runner, model, Said(PASS, usage={"prompt_tokens": 0}), SENTENCE * 2000).scores[0].passed
