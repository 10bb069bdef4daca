from everdict.plugins import AgentRun, Harness, Job, Message, Shape


class Constant(Harness):
    """Gives one answer to every case, which shows what guessing would score."""

    class Config(Shape):
        answer: str

    def run(self, job: Job, *, started: bool = False) -> AgentRun:
        trace = [
            Message(kind="message", role="user", text=job.case.prompt),
            Message(kind="message", role="assistant", text=self.config.answer),
        ]
        return AgentRun(trace, self.config.answer)
