"""This module gives one run its replays: one for its agent, and one for its simulated user."""

from everdict.schemas.results import Findings
from judges.simulated_user import SimulatedUser
from runners.job import AgentRun, Job
from runners.reuse.agents import AgentReplay
from runners.reuse.recordings import AGENT, USER, StoredRecording
from runners.reuse.replay import Replay, Replayed, Reuse
from scorecards.queue.claims import Claim


class RunReplays:
    def __init__(self, reuse: Reuse, claim: Claim, job: Job, user: SimulatedUser | None) -> None:
        self._agent: AgentReplay | None = None
        self._user, self._answer = user, ""
        if job.gateway:
            job.gateway.interceptor = self._agent = AgentReplay(reuse, claim.recordings.get(AGENT), job)
        if user:
            user.replay = Replay(reuse, claim.recordings.get(USER))

    @property
    def must_restart(self) -> bool:
        return bool(self._agent and self._agent.must_restart)

    def note_run(self, run: AgentRun) -> None:
        self._answer = f"{run.answer or ''}\n{run.failure.message}".strip() if run.failure else run.answer or ""
        if self._agent:
            self._agent.add_waits(run)

    def finish(self, findings: Findings) -> dict[str, StoredRecording]:
        """Marks the findings, and returns the recordings by caller."""
        agent = self._agent.finish(self._answer) if self._agent else Replayed()
        user = self._user.finish_replay() if self._user else Replayed()
        findings.reuse, findings.user_reuse = agent.marks, user.marks
        return {caller: one.recording for caller, one in ((AGENT, agent), (USER, user)) if one.recording}
