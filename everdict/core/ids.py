import re
import secrets
import time

_DERIVED = re.compile(r"[0-9a-f]{16}(-\d+)?")


def new_id(length: int) -> str:
    """Returns hex digits that sort by creation time, so that a primary key doubles as a paging cursor."""
    return f"{time.time_ns() // 1_000_000:011x}{secrets.randbits(4 * (length - 11)):0{length - 11}x}"


def age_sec(identifier: str) -> float:
    return time.time() - int(identifier[:11], 16) / 1000


def is_derived(case_id: str) -> bool:
    """Says whether this looks like the id that a case gets from its task when its dataset gives it none."""
    return _DERIVED.fullmatch(case_id) is not None
