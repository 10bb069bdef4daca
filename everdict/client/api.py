import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import httpx2 as httpx
from pydantic_core import from_json

from everdict.client.eval_file import Eval
from everdict.core import limits
from everdict.errors import BadRequest, EverdictError, Unavailable, error_for
from everdict.schemas.base import Shape, ShapeT, parse
from everdict.schemas.calibration import NewLabel
from everdict.schemas.diffs import ScorecardDiff
from everdict.schemas.gate_decisions import GatePolicy
from everdict.schemas.gate_records import BaselineRecord, GateRecord, ManifestReport
from everdict.schemas.groups import CAUSE, GroupedReasons, Groups, ReasonGrouping
from everdict.schemas.judges import JudgeChoice
from everdict.schemas.judgments import Preview
from everdict.schemas.matrices import CaseChoice, MatrixCase, MatrixPlan, MatrixRecord
from everdict.schemas.matrix_axes import is_matrix_id
from everdict.schemas.new_cases import LEFT_OUT, AddedCase, NewCase
from everdict.schemas.results import CaseResult, Outcome, TrialVerdict
from everdict.schemas.scorecards import UNSETTLED, Plan, Progress, RunLogs, RunRecord, ScorecardRecord, ScorecardSummary
from everdict.schemas.scoring import (
    CalibrationReport,
    JudgeTrial,
    LabelBatch,
    LabelCount,
    ScoreRequest,
    TryResult,
    UnmeasuredRescore,
)
from everdict.schemas.submissions import Experiment, SingleRun, Submission

if TYPE_CHECKING:
    from everdict.client.analytics import Analytics
    from everdict.schemas.ingests import Pull, Push

# A server may be restarting, and the scorecard goes on without it.
_PATIENCE_SEC = 120
_ETA_EVERY_SEC = 1


class Client:
    """Methods raise the EverdictError that the server gave. `request` reaches any route that has no method here."""

    def __init__(self, http: httpx.Client, *, nap: Callable[[float], None] | None = None) -> None:
        self._http = http
        self._nap = nap

    @property
    def analytics(self) -> "Analytics":
        from everdict.client.analytics import Analytics

        return Analytics(self.request)

    def request(self, method: str, path: str, body: Shape | dict[str, Any] | None = None, **query: Any) -> Any:
        return self.call(method, path, body, query, {})

    def call(
        self,
        method: str,
        path: str,
        body: Shape | dict[str, Any] | None,
        query: dict[str, Any],
        headers: dict[str, str],
    ) -> Any:
        content = None
        if body is not None:
            content = body.to_json() if isinstance(body, Shape) else json.dumps(body)
        params = {name: value for name, value in query.items() if value is not None}
        reply = self._send(method, path, content=content, params=params, headers=headers)
        return from_json(reply.content) if reply.content else None

    def items(self, path: str, most: int | None = None, **query: Any) -> Iterator[dict[str, Any]]:
        """Yields the items of a list, page after page."""

        def every() -> Iterator[dict[str, Any]]:
            page = {"nextCursor": ""}
            while page["nextCursor"] is not None:
                size = min(most or limits.PAGE_ITEMS, limits.PAGE_ITEMS)
                page = self.request("GET", path, limit=size, cursor=page["nextCursor"] or None, **query)
                yield from page["items"]

        return islice(every(), most)

    def submit(self, submission: Eval | Submission, *, idempotency_key: str | None = None) -> ScorecardRecord:
        body = self._uploaded(submission, matrix=False)
        return _read(ScorecardRecord, self._start("/scorecards", body, idempotency_key))

    def plan(self, submission: Eval | Submission) -> Plan:
        return _read(Plan, self.request("POST", "/scorecards/plan", self._uploaded(submission, matrix=False)))

    def submit_matrix(self, submission: Eval | Submission, *, idempotency_key: str | None = None) -> MatrixRecord:
        """Starts an eval that has a `matrix`. `wait`, `pause` and `resume` take its id as they take a scorecard's."""
        body = self._uploaded(submission, matrix=True)
        return _read(MatrixRecord, self._start("/scorecards", body, idempotency_key))

    def plan_matrix(self, submission: Eval | Submission) -> MatrixPlan:
        return _read(MatrixPlan, self.request("POST", "/scorecards/plan", self._uploaded(submission, matrix=True)))

    def matrix(self, matrix_id: str) -> MatrixRecord:
        return _read(MatrixRecord, self.request("GET", matrix_path(matrix_id)))

    def matrix_cases(self, matrix_id: str, show: CaseChoice = "differing") -> Iterator[MatrixCase]:
        return (_read(MatrixCase, item) for item in self.items(matrix_path(matrix_id, "cases"), show=show))

    def cancel_matrix(self, matrix_id: str) -> MatrixRecord:
        return _read(MatrixRecord, self.request("POST", matrix_path(matrix_id, "cancel")))

    def submit_experiment(self, experiment: Experiment) -> ScorecardRecord:
        return _read(ScorecardRecord, self._start("/groups", experiment))

    def submit_run(self, run: SingleRun) -> RunRecord:
        return _read(RunRecord, self._start("/runs", run))

    def ingest(self, request: "Push | Pull", files: dict[str, Path] | None = None) -> ScorecardRecord:
        """`everdict.client.ingests.load_ingest` makes both arguments from local files."""
        self.upload(files or {})
        path = "/scorecards/ingest/pull" if hasattr(request, "source") else "/scorecards/ingest"
        return _read(ScorecardRecord, self._start(path, request))

    def run(self, run_id: str) -> RunRecord:
        return _read(RunRecord, self.request("GET", f"/runs/{quote(run_id, safe='')}"))

    def runs(
        self, scorecard_id: str | None = None, *, case_id: str | None = None, runner: str | None = None
    ) -> Iterator[RunRecord]:
        items = self.items("/runs", scorecardId=scorecard_id, caseId=case_id, runner=runner)
        return (_read(RunRecord, item) for item in items)

    def logs(self, run_id: str) -> RunLogs:
        return _read(RunLogs, self.request("GET", f"/runs/{quote(run_id, safe='')}/logs"))

    def scorecards(self, most: int | None = None, **filters: str | bool | None) -> Iterator[ScorecardSummary]:
        return (_read(ScorecardSummary, item) for item in self.items("/scorecards", most, **filters))

    def scorecard(self, scorecard_id: str, *, inline: int | None = None) -> ScorecardRecord:
        return _read(ScorecardRecord, self.request("GET", scorecard_path(scorecard_id), inline=inline))

    def results(
        self,
        scorecard_id: str,
        most: int | None = None,
        *,
        outcome: Outcome | None = None,
        case_id: str | None = None,
        group: str | None = None,
        search: str | None = None,
    ) -> Iterator[CaseResult]:
        items = self.items(
            scorecard_path(scorecard_id, "results"), most, outcome=outcome, caseId=case_id, group=group, search=search
        )
        return (_read(CaseResult, item) for item in items)

    def verdicts(
        self,
        scorecard_id: str,
        most: int | None = None,
        *,
        outcome: Outcome | None = None,
        case_id: str | None = None,
        group: str | None = None,
        search: str | None = None,
    ) -> Iterator[TrialVerdict]:
        """Yields the results without their traces and snapshots."""
        items = self.items(
            scorecard_path(scorecard_id, "verdicts"), most, outcome=outcome, caseId=case_id, group=group, search=search
        )
        return (_read(TrialVerdict, item) for item in items)

    def groups(
        self, scorecard_id: str, by: str = CAUSE, *, baseline: str | None = None, case_ids: bool = True
    ) -> Groups:
        """Groups the trials by `cause`, `tag`, `expected` or `vars.COLUMN`. A baseline shows which causes are new."""
        path = scorecard_path(scorecard_id, "groups")
        return _read(Groups, self.request("GET", path, by=by, baseline=baseline, caseIds=case_ids))

    def group_reasons(self, scorecard_id: str, model: str | None = None, *, dry_run: bool = False) -> GroupedReasons:
        """Pays a model to split the trials that a judge failed into causes. `dry_run` only states the cost."""
        body = ReasonGrouping(model=model, dry_run=dry_run)
        return _read(GroupedReasons, self.request("POST", scorecard_path(scorecard_id, "group-reasons"), body))

    def export(
        self,
        scorecard_id: str,
        file: IO[bytes],
        file_format: Literal["csv", "jsonl", "json", "yaml"] = "csv",
        *,
        outcome: str | None = None,
        group: str | None = None,
        as_dataset: bool = False,
    ) -> int:
        """Writes the results of a settled scorecard as they arrive, or their cases as a dataset.

        Returns the number of cases that the dataset leaves out, because their traces hold no task.
        """
        query = {"format": file_format, "outcome": outcome, "group": group, "asDataset": "true" if as_dataset else None}
        given = {key: one for key, one in query.items() if one}
        return int(self.download(scorecard_path(scorecard_id, "export"), file, **given).get(LEFT_OUT, 0))

    def add_case(self, dataset: str, **request: Any) -> AddedCase:
        """Makes a case of a `run_id`, or of a `trace_id` and its `source`, in a new version of a dataset."""
        path = f"/datasets/{quote(dataset, safe='')}/cases"
        return _read(AddedCase, self.request("POST", path, parse(NewCase, request)))

    def download(self, path: str, file: IO[bytes], **query: str) -> Mapping[str, str]:
        """Returns the headers of the reply."""
        with self._reaching(), self._http.stream("GET", path, params=query) as reply:
            if not (reply.is_success and "Content-Disposition" in reply.headers):
                reply.read()
                raise self._refusal(reply)
            file.writelines(reply.iter_bytes())
            return reply.headers

    def cancel(self, scorecard_id: str) -> ScorecardRecord:
        return _read(ScorecardRecord, self.request("POST", scorecard_path(scorecard_id, "cancel")))

    def pause(self, scorecard_id: str) -> Progress:
        return _read(Progress, self.request("POST", path_of(scorecard_id, "pause")))

    def resume(self, scorecard_id: str) -> Progress:
        return _read(Progress, self.request("POST", path_of(scorecard_id, "resume")))

    def retry(self, scorecard_id: str, only: str | None = None) -> ScorecardRecord:
        path = scorecard_path(scorecard_id, "retry")
        return _read(ScorecardRecord, self.request("POST", path, None, **{"class": only}))

    def rerun(self, scorecard_id: str, **changes: Any) -> ScorecardRecord:
        """Runs every trial again. `changes` are the keys of `everdict.schemas.submissions.Rerun`."""
        return _read(ScorecardRecord, self.request("POST", scorecard_path(scorecard_id, "rerun"), changes))

    def score(self, scorecard_id: str, judges: list[JudgeChoice]) -> ScorecardRecord:
        """Starts a scoring pass, which `wait` follows."""
        return _read(ScorecardRecord, self._start(scorecard_path(scorecard_id, "score"), ScoreRequest(judges=judges)))

    def rescore_unmeasured(self, scorecard_id: str) -> UnmeasuredRescore:
        return _read(UnmeasuredRescore, self.request("POST", scorecard_path(scorecard_id, "rescore-unmeasured")))

    def remove_judges(self, scorecard_id: str, judges: list[str]) -> ScorecardRecord:
        """Starts a revision without these judges' scores, which `wait` follows."""
        path = scorecard_path(scorecard_id, "remove-judges")
        return _read(ScorecardRecord, self.request("POST", path, {"judges": judges}))

    def restore(self, scorecard_id: str, revision: int) -> ScorecardRecord:
        """Starts a revision with the judges and scores of an earlier one, which `wait` follows."""
        path = scorecard_path(scorecard_id, "restore")
        return _read(ScorecardRecord, self.request("POST", path, {"revision": revision}))

    def preview_judge(self, trial: JudgeTrial) -> Preview:
        return _read(Preview, self.request("POST", "/judges/preview", trial))

    def try_judge(self, trial: JudgeTrial) -> TryResult:
        return _read(TryResult, self.request("POST", "/judges/try", trial))

    def label(self, scorecard_id: str, labels: list[NewLabel]) -> LabelCount:
        return _read(
            LabelCount, self.request("POST", scorecard_path(scorecard_id, "labels"), LabelBatch(labels=labels))
        )

    def calibration(self, scorecard_id: str, judge: str | None = None) -> CalibrationReport:
        return _read(CalibrationReport, self.request("GET", scorecard_path(scorecard_id, "calibration"), judge=judge))

    def diff(self, baseline: str, candidate: str) -> ScorecardDiff:
        return _read(ScorecardDiff, self.request("GET", "/scorecards/diff", baseline=baseline, candidate=candidate))

    def gate(self, baseline: str, candidate: str, policy: GatePolicy | None = None) -> GateRecord:
        body = {"baseline": baseline, "candidate": candidate, "policy": json.loads(policy.to_json()) if policy else {}}
        return _read(GateRecord, self.request("POST", "/scorecards/gate", body))

    def set_baseline(self, scorecard_id: str, force: str | None = None) -> BaselineRecord:
        return _read(BaselineRecord, self.request("POST", "/baselines", {"scorecard": scorecard_id, "force": force}))

    def top_up(self, scorecard_id: str) -> ScorecardRecord:
        """Starts a copy of a scorecard with as many trials as the baseline has. Wait for the copy, and promote that."""
        return _read(ScorecardRecord, self.request("POST", scorecard_path(scorecard_id, "top-up")))

    def verify(self, scorecard_id: str) -> ManifestReport:
        return _read(ManifestReport, self.request("POST", scorecard_path(scorecard_id, "verify-manifest")))

    def wait(self, scorecard_id: str, on_progress: Callable[[Progress], None] = lambda _: None) -> Progress:
        """Returns when the scorecard has ended or has been interrupted."""
        started = answered = estimated = time.monotonic()
        eta = None
        while True:
            due = time.monotonic() - estimated > _ETA_EVERY_SEC
            try:
                progress = _read(Progress, self.request("GET", path_of(scorecard_id, "progress"), eta=due))
            except Unavailable:
                if time.monotonic() - answered > _PATIENCE_SEC:
                    raise
                time.sleep(1)
                continue
            answered = time.monotonic()
            if due:
                eta, estimated = progress.eta_seconds, answered
            progress.eta_seconds = eta if progress.status in UNSETTLED else None
            on_progress(progress)
            if progress.status not in UNSETTLED or progress.interrupted:
                return progress
            if self._nap:
                self._nap(_longest_poll_interval(progress))
            else:
                time.sleep(_poll_interval(progress, answered - started))

    def upload(self, files: dict[str, Path]) -> None:
        """Sends the files that the workspace lacks. The keys are SHA-256 digests."""
        if not files:
            return
        for digest in self.request("POST", "/blobs/missing", {"blobs": list(files)})["blobs"]:
            with files[digest].open("rb") as file:
                self._send("PUT", f"/blobs/{digest}", content=file, extensions={"file": file})

    def upload_bytes(self, content: bytes) -> str:
        """Returns the name of the blob."""
        digest = hashlib.sha256(content).hexdigest()
        self._send("PUT", f"/blobs/{digest}", content=content)
        return digest

    def _uploaded(self, submission: Eval | Submission, *, matrix: bool) -> Submission:
        """`matrix` says which kind of reply the caller is going to read."""
        body = submission.body if isinstance(submission, Eval) else submission
        if body.matrix and not matrix:
            raise BadRequest("This eval has a 'matrix', so it takes `submit_matrix` and `plan_matrix`.")
        if matrix and not body.matrix:
            raise BadRequest("This eval has no 'matrix', so it takes `submit` and `plan`.")
        if isinstance(submission, Eval):
            self.upload(submission.files)
        return body

    def _start(self, path: str, body: Shape, idempotency_key: str | None = None) -> Any:
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        return self.call("POST", path, body, {}, headers)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._reaching():
            reply = self._http.request(method, path, **options)
        # Its spent stream points back at it, which would keep each page in memory until the collector next runs.
        reply.stream = httpx.ByteStream(b"")
        if reply.is_success and (not reply.content or "json" in reply.headers.get("Content-Type", "")):
            return reply
        raise self._refusal(reply)

    @property
    def _server(self) -> str:
        return self._http.base_url.netloc.decode()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            cause = error or type(error).__name__
            raise Unavailable(f"Cannot reach the server at {self._server}: {cause}.") from error

    def _refusal(self, reply: httpx.Response) -> EverdictError:
        try:
            body = reply.json()
            return error_for(body["code"])(body["message"], body.get("data"))
        except (ValueError, KeyError, TypeError):
            kind = Unavailable if reply.status_code in (502, 503, 504) else EverdictError
            return kind(f"{self._server} answered {reply.status_code}, and not as everdict does. Check EVERDICT_URL.")


def scorecard_path(scorecard_id: str, *rest: str) -> str:
    return "/".join(["/scorecards", quote(scorecard_id, safe=""), *rest])


def matrix_path(matrix_id: str, *rest: str) -> str:
    return "/".join(["/matrices", quote(matrix_id, safe=""), *rest])


def path_of(identifier: str, *rest: str) -> str:
    """Returns the path of a scorecard or of a matrix, for the routes that both have."""
    return matrix_path(identifier, *rest) if is_matrix_id(identifier) else scorecard_path(identifier, *rest)


def _read(shape: type[ShapeT], data: Any) -> ShapeT:
    # A newer server may add fields.
    return shape.model_validate(data, extra="ignore")


def _poll_interval(progress: Progress, elapsed: float) -> float:
    """Polls seldom while the end is far, and often when it is near, so that waiting adds little to a short run."""
    left = elapsed * (progress.requested - progress.done) / progress.done if progress.done else elapsed
    return min(max(left / 3, elapsed / 100, 0.01), _longest_poll_interval(progress))


def _longest_poll_interval(progress: Progress) -> float:
    """A poll counts every trial, so at a fixed rate its cost over a run would grow with the square of their number."""
    return min(max(progress.requested / 20_000, 0.5), 5)
