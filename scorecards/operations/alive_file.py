"""The file that a worker or beat keeps touching, so that a probe can tell that it is at work."""

from pathlib import Path

from everdict.errors import BadRequest


def reset_alive_file(path: Path) -> None:
    """Checks that it can be written, and removes it: one that an earlier process left would make this look ready."""
    try:
        path.touch()
        path.unlink()
    except OSError as error:
        raise BadRequest(f"Cannot write the --alive-file {path}: {error.strerror}.") from None
