import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone

from everdict.core.disk import disk_fault
from everdict.errors import EverdictError, StorageUnavailable, crash_message
from everdict.schemas.scorecards import Phase, ScorecardError
from everdict.storage.database import DATABASE_TROUBLE
from scorecards.models import Step
from scorecards.settlement import endings
from scorecards.settlement.passes import abandon_pass

logger = logging.getLogger(__name__)


@contextmanager
def failing_scorecard(scorecard_id: str, phase: Phase) -> Iterator[None]:
    """An error that trying again would not cure ends whatever the scorecard was doing. It keeps its results so far."""
    try:
        yield
    except (*DATABASE_TROUBLE, StorageUnavailable):
        raise
    except Exception as error:
        if fault := disk_fault(error):
            raise StorageUnavailable(fault.message) from error
        if not isinstance(error, EverdictError):
            logger.exception("The scorecard %s failed.", scorecard_id)
            error = EverdictError(crash_message(error))
        cause = ScorecardError(code=error.code, message=error.message, phase=phase)
        if endings.fail(scorecard_id, cause) or abandon_pass(scorecard_id, error.message):
            return
        if stopped := endings.call_off(scorecard_id, "cancelled"):
            step = {"ts": timezone.now(), "phase": "gate", "status": "failed", "message": error.message}
            Step.objects.create(scorecard_id=scorecard_id, **step)
        for pk in stopped:
            endings.summarize_stopped(pk)
