import signal
from functools import partial

import pytest

from everdict.core.process import on_stop, stops_deferred


@pytest.mark.parametrize("hang_up", [signal.SIG_DFL, signal.SIG_IGN], ids=["in a terminal", "under nohup"])
def test_a_hang_up_stops_a_process_unless_it_was_being_ignored(request, hang_up):
    numbers, heard = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], []
    for number in numbers:
        request.addfinalizer(partial(signal.signal, number, signal.getsignal(number)))
    signal.signal(signal.SIGHUP, hang_up)
    on_stop(lambda number, _: heard.append(number))
    for number in numbers:
        signal.raise_signal(number)
    assert heard == (numbers[:2] if hang_up == signal.SIG_IGN else numbers)


@pytest.mark.parametrize(("signals", "reached"), [(1, ["signal", "safe point"]), (2, ["signal"])])
def test_a_deferred_stop_waits_for_a_safe_point_unless_it_is_repeated(signals, reached):
    steps = []

    def work():
        with stops_deferred() as stop_if_asked:
            for _ in range(signals):
                signal.raise_signal(signal.SIGINT)
                steps.append("signal")
            steps.append("safe point")
            stop_if_asked()
            steps.append("past it")

    with pytest.raises(KeyboardInterrupt):
        work()
    assert steps == reached
