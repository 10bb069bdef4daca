import pytest

from tests.support.chaos import run_chaos


@pytest.mark.fleet
def test_a_scorecard_settles_once_through_every_kind_of_fault(needs, tmp_path):
    needs("postgres", "redis-server")
    assert run_chaos(tmp_path, seed=0, trials=300, lease_sec=4, conversations=True).deliveries >= 1
