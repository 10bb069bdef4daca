from collections.abc import Mapping, Sequence

from everdict.plugins import LocalRuntime, LocalSandbox, Requirements, Sandbox, Shape


class Nice(LocalRuntime):
    """Runs agents on the worker's own machine, at a low priority."""

    class Config(Shape):
        niceness: int = 10

    def sandbox(self, run_id: str, requirements: Requirements) -> Sandbox:
        return NiceSandbox(run_id, requirements, self.config.niceness)


class NiceSandbox(LocalSandbox):
    def __init__(self, run_id: str, requirements: Requirements, niceness: int) -> None:
        super().__init__(run_id, requirements)
        self.niceness = niceness

    def spawn_agent(self, argv: Sequence[str], env: Mapping[str, str], timeout_sec: float) -> None:
        super().spawn_agent(["nice", "-n", str(self.niceness), *argv], env, timeout_sec)
