"""A month of pull requests on a noisy agent, through the steps of the shipped GitHub workflow.

A pull request is merged if its job is green, and closed otherwise. Nobody records or forces a baseline.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from benchmarks import month_project as changes
from benchmarks.month_project import LOST_TAG, REGRESSIONS, Change, Project
from tests.support.pipelines.github import GitHub
from tests.support.pipelines.repository import Job, Repository

HARMLESS: dict[Change, int] = {
    changes.add_cases: 8,
    changes.fix_an_expected_answer: 4,
    changes.reword_a_task: 3,
    changes.retag_cases: 4,
    changes.change_a_grader: 1,
    changes.add_a_grader: 1,
    changes.improve_the_agent: 6,
}


class PullRequest(NamedTuple):
    change: Change
    gate: Job
    promotion: Job | None


def play(github: GitHub, project: Project, script: Sequence[Change], lose_cache_at: int) -> Iterator[PullRequest]:
    """The month starts with the eval on main, where no job has run yet."""
    repository = github.repository
    repository.merge(repository.branch("eval", project.files()))
    for number, change in enumerate(script, 1):
        if number == lose_cache_at:
            github.caches.clear()
        changed = deepcopy(project)
        # The copy's own generator would repeat its draws after a pull request that was closed.
        changed.rng = project.rng
        change(changed)
        branch = repository.branch(f"change-{number}", changed.files())
        gate = github.pull_request(number, branch)
        if gate.code:
            yield PullRequest(change, gate, None)
        else:
            project = changed
            yield PullRequest(change, gate, github.merge(branch))


def one_month(folder: Path, seed: int, verbose: bool) -> list[PullRequest]:
    project = Project(random.Random(seed))
    project.add(30)
    project.add(6, LOST_TAG, rate=0.5)
    project.add(HARMLESS[changes.fix_an_expected_answer], wrong_by=1)
    script = [*REGRESSIONS, *(change for change, times in HARMLESS.items() for _ in range(times))]
    project.rng.shuffle(script)
    # The cache is lost at the worst time, which is just before a regression.
    lose_cache_at = max(script.index(regression) for regression in REGRESSIONS) + 1
    played = []
    with closing(GitHub(folder, Repository(folder / "origin"))) as github:
        for number, pull in enumerate(play(github, project, script, lose_cache_at), 1):
            played.append(pull)
            promotion = pull.promotion.code if pull.promotion else "-"
            lost = ", cache lost" if number == lose_cache_at else ""
            print(
                f"{number:3}  {pull.change.__name__:24} gate {pull.gate.code}, promotion {promotion}{lost}", flush=True
            )
            for job in (pull.gate, pull.promotion):
                if verbose and job and job.code:
                    print(job.log, flush=True)
    return played


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each draws a month's cases and its order")
    parser.add_argument("--verbose", action="store_true", help="print the log of each red job")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as folder:
            played = one_month(Path(folder), seed, arguments.verbose)
        caught = sum(pull.gate.code == 1 for pull in played if pull.change in REGRESSIONS)
        stopped = sum(pull.gate.code != 0 for pull in played if pull.change not in REGRESSIONS)
        promotions = [pull.promotion.code for pull in played if pull.promotion]
        refused = sum(code != 0 for code in promotions)
        print(
            f"Seed {seed}: blocked {caught} of {len(REGRESSIONS)} regressions, stopped {stopped} of "
            f"{len(played) - len(REGRESSIONS)} others, refused {refused} of {len(promotions)} promotions."
        )


if __name__ == "__main__":
    main()
