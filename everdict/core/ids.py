import secrets
import time


def new_id(length: int) -> str:
    """Returns hex digits that sort by creation time, so that a primary key doubles as a paging cursor."""
    return f"{time.time_ns() // 1_000_000:011x}{secrets.randbits(4 * (length - 11)):0{length - 11}x}"


def age_sec(identifier: str) -> float:
    return time.time() - int(identifier[:11], 16) / 1000
