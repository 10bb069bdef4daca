"""Users see these errors. Each has a stable code and an HTTP status, and reads the same on both sides of the API."""

import difflib
from collections.abc import Iterable
from typing import Any


class EverdictError(Exception):
    code = "INTERNAL"
    status = 500

    def __init__(self, message: str, data: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.data = data or {}


class BadRequest(EverdictError):
    code = "BAD_REQUEST"
    status = 400


class Unauthenticated(EverdictError):
    code = "UNAUTHENTICATED"
    status = 401


class BudgetExceeded(EverdictError):
    code = "BUDGET_EXCEEDED"
    status = 402


class Forbidden(EverdictError):
    code = "FORBIDDEN"
    status = 403


class NotFound(EverdictError):
    code = "NOT_FOUND"
    status = 404


class MethodNotAllowed(EverdictError):
    code = "METHOD_NOT_ALLOWED"
    status = 405


class Conflict(EverdictError):
    code = "CONFLICT"
    status = 409


class NoBaseline(EverdictError):
    code = "NO_BASELINE"
    status = 409


class TooLarge(EverdictError):
    code = "TOO_LARGE"
    status = 413


class Unavailable(EverdictError):
    code = "UNAVAILABLE"
    status = 503


class StorageUnavailable(Unavailable):
    """Like a database that is away, it holds work up and fails none."""


class CannotWrite(EverdictError):
    code = "CANNOT_WRITE"
    status = 507


def error_for(code: str) -> type[EverdictError]:
    return next((kind for kind in EverdictError.__subclasses__() if kind.code == code), EverdictError)


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns a sentence to follow a complaint about `word`: the nearest known name, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    if nearest := difflib.get_close_matches(word[:100].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {listed(by_folded.values())}." if by_folded else "There are none."


def listed(names: Iterable[str], most: int = 25) -> str:
    every = [name[:60] for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def crash_message(error: Exception) -> str:
    """A fault's own text may hold a secret or a path, so users get only its type."""
    return f"everdict failed with {type(error).__name__}. The worker's log has the details."
