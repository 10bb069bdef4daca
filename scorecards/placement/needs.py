"""This module finds what a case asks of the place where it runs."""

from collections.abc import Iterator
from typing import NamedTuple

from everdict.errors import BadRequest
from everdict.schemas.cases import EvalCase
from everdict.schemas.runners import Machine
from judges.graders.base import Grader
from runners.environments.base import verifier_of, verifier_requirements
from runners.runtimes.base import HTTP, Runtime
from runners.sandboxes.base import Requirements


class Needs(NamedTuple):
    sandboxes: tuple[Requirements, ...]
    """These are the agent's, then those of graders that have their own."""
    capabilities: tuple[str, ...]

    @classmethod
    def of(cls, case: EvalCase, agent: Requirements, graders: list[Grader]) -> "Needs":
        own = list(filter(None, (grader.own_sandbox for grader in graders)))
        if (verifier := verifier_of(case)) and any(grader.kind == "reward-file" for grader in graders):
            own.append(verifier_requirements(verifier))
        return cls((agent, *own), tuple(case.placement.capabilities) if case.placement else ())

    @property
    def has_image(self) -> bool:
        return any(sandbox.image or sandbox.build for sandbox in self.sandboxes)

    @property
    def usual_runtime(self) -> str:
        if self.has_image:
            return "docker"
        return HTTP if all(sandbox.idle for sandbox in self.sandboxes) else "local"

    @property
    def has_gpu(self) -> bool:
        return any(sandbox.resources and sandbox.resources.gpu for sandbox in self.sandboxes)


def able_runtimes(needs: Needs, case_id: str, pool: dict[str, Runtime], has: dict[str, list[str]]) -> list[str]:
    """Returns the keys of those that can run the case, or raises BadRequest. `has` holds each one's capabilities."""
    able, refusals = [], []
    # Where any runtime says that it has GPUs, the others are taken to have none.
    gpu = ["gpu"] if needs.has_gpu and any("gpu" in words for words in has.values()) else []
    for key, runtime in pool.items():
        try:
            for sandbox in needs.sandboxes:
                runtime.require(sandbox, case_id)
            if word := min({*needs.capabilities, *gpu}.difference(has[key]), default=None):
                raise BadRequest(f"The case {case_id!r} needs the capability {word}, which {runtime.name!r} lacks.")
            able.append(key)
        except BadRequest as refusal:
            refusals.append(refusal.message)
    if not able:
        raise BadRequest(" ".join(refusals[:5]))
    return able


def machine_lacks(needs: Needs, machine: Machine) -> Iterator[str]:
    """A self-hosted runner runs a case in Docker if it has an image, and otherwise as its own process."""
    wanted = {*needs.capabilities, needs.usual_runtime} - {HTTP}
    if needs.has_gpu:
        wanted.add("gpu")
    yield from (f"the capability {word}" for word in sorted(wanted.difference(machine.capabilities)))
    if (os := needs.sandboxes[0].os) not in (None, "linux" if needs.has_image else machine.os):
        yield f"the operating system {os}"
