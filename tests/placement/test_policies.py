from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from everdict.schemas.runtimes import Resources, RuntimeSpec
from runners.failures import failure
from scorecards.rules.placement import capacity, second_chances
from scorecards.rules.placement.capacity import is_straggler, next_shard, shard_weights
from scorecards.rules.placement.fairness import Demand, must_give_way, next_in_line
from scorecards.rules.placement.second_chances import Breaker

DOWN, LIMITED, OOM = (failure(code, "") for code in ("DRIVER_PROVISION_FAILED", "UPSTREAM_ERROR", "OOM_KILLED"))


def breaker_after(*failures):
    breaker = Breaker()
    for each in failures:
        breaker = breaker.after(each, 100)
    return breaker


def test_a_breaker_opens_on_three_of_the_runtimes_own_faults_in_a_row():
    assert breaker_after(DOWN, LIMITED, DOWN, DOWN).is_open(129)
    assert not breaker_after(DOWN, DOWN, DOWN).is_open(130)
    assert breaker_after(DOWN, DOWN, DOWN).after(DOWN, 131).is_open(160)
    for others in ([LIMITED] * 9, [DOWN, DOWN, None, DOWN], [DOWN, DOWN, OOM, DOWN]):
        assert not breaker_after(*others).is_open(100)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_each_round_of_shards_is_in_exact_proportion(shares):
    weights, credit, chosen = {str(n): share for n, share in enumerate(shares)}, {}, Counter()
    for _ in range(2 * sum(shares)):
        name, credit = next_shard(weights, credit)
        chosen[name] += 1
    assert chosen == {name: 2 * share for name, share in weights.items()}


def test_weights_follow_speed_and_an_unknown_runtime_is_average():
    assert shard_weights(["fast", "slow", "new"], {"fast": 1, "slow": 4, "gone": 9}) == {
        "fast": 1.6,
        "slow": 0.4,
        "new": 1,
    }
    assert shard_weights(["a", "b"], {}) == {"a": 1, "b": 1}


def test_concurrency_halves_for_each_sign_of_trouble():
    def pace(open_breakers, starting):
        return capacity.adaptive_concurrency(100, runtimes=2, open_breakers=open_breakers, starting=starting)

    assert [pace(0, 64), pace(1, 0), pace(0, 65), pace(1, 65), pace(2, 0)] == [100, 50, 50, 25, 1]


def test_each_limit_of_a_runtime_binds():
    for limit in ({"max_concurrent": 3}, {"cpu_budget": 0.3}, {"memory_budget_mb": 1600}):
        runtime = RuntimeSpec(kind="docker", memory_mb=512, **limit)
        one = capacity.load_of(Resources(cpu=0.1), runtime)
        three = one.plus(one).plus(one)
        assert capacity.within_limits(three, runtime)
        assert not capacity.within_limits(three.plus(one), runtime)


def test_a_trial_spills_over_only_for_its_runtimes_fault_and_to_one_not_yet_tried():
    assert second_chances.spills_over(DOWN, ["a", "b"], {"a"})
    assert not second_chances.spills_over(DOWN, ["a", "b"], {"a", "b"})
    assert not second_chances.spills_over(LIMITED, ["a", "b"], {"a"})
    assert second_chances.preferred(["a", "b", "c"], {"a"}, {"b"}) == ["c"]
    assert second_chances.preferred(["a", "b"], {"a"}, {"b"}) == ["b"]


def test_memory_doubles_up_to_its_ceiling():
    assert [second_chances.boosted_memory(OOM, size) for size in (64, 10_000, 16_384)] == [128, 16_384, None]
    assert second_chances.boosted_memory(DOWN, 64) is None


def test_a_straggler_is_slow_for_its_scorecard_and_holds_up_its_end():
    assert is_straggler(10, [], trials_waiting=False)
    assert not is_straggler(15, [8, 8, 9], trials_waiting=False)
    assert not is_straggler(99, [1], trials_waiting=True)


demands = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 64), st.integers(0, 9)), max_size=8).map(
    lambda rows: [Demand(str(n), *row) for n, row in enumerate(rows)]
)


@given(demands, st.sampled_from([8, 16, 64]))
def test_a_spare_place_is_left_for_a_new_workspace_however_others_crowd_in(crowd, spare):
    crowd, used = [demand._replace(running=demand.running + (n < 2)) for n, demand in enumerate(crowd)], 0
    crowd += [Demand(name, name, 1, 0) for name in "ab"]
    while chosen := next_in_line(crowd, used, spare):
        crowd[crowd.index(chosen)], used = (
            chosen._replace(running=chosen.running + 1, waiting=chosen.waiting - 1),
            used + 1,
        )
    newcomer = Demand("new", "c", 0, 1)
    assert next_in_line([*crowd, newcomer], used, spare) == newcomer
    assert next_in_line([*crowd, newcomer], spare, spare) is None


def test_a_newcomer_gets_a_thread_behind_several_long_scorecards():
    crowd = [Demand("huge", "a", 16, 48), Demand("long", "a", 2, 3), Demand("other", "b", 1, 0)]
    assert next_in_line([*crowd, Demand("new", "a", 0, 4)], 3, 8).scorecard == "new"
    assert next_in_line([*crowd, Demand("new", "a", 0, 4)], 6, 8) is None
    assert next_in_line([*crowd, Demand("new", "b", 0, 4)], 6, 8).scorecard == "new"


def test_a_scorecard_that_has_its_share_does_not_jump_the_queue():
    assert next_in_line([Demand("x", "a", 64, 400)], 0, 8) is None
    assert next_in_line([Demand("x", "a", 32, 400), Demand("y", "a", 31, 9)], 0, 8) is None
    assert next_in_line([Demand("x", "a", 60, 400), Demand("y", "a", 4, 9)], 0, 8).scorecard == "y"


@given(st.dictionaries(st.sampled_from("abcd"), st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_under_a_limit_one_who_holds_fewest_may_always_go(line):
    holding, since = ({name: pair[part] for name, pair in line.items()} for part in (0, 1))
    going = [name for name in line if not must_give_way(name, holding, since)]
    assert going
    assert {holding[name] for name in going} == {min(holding.values())}
