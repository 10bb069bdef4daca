"""Nothing seals the files under `{{root}}`, so this module checks whether they changed during a scorecard."""

import os
from pathlib import Path

from everdict.schemas.harnesses import HarnessSpec
from runners.commands.placeholders import PLACEHOLDER
from scorecards.models import Scorecard
from scorecards.trials.context import agent_of

_CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".go", ".rs", ".java", ".php", ".pl"}
_NOT_THE_AGENT = {"__pycache__", "node_modules", "venv"}
_REPORT_BYTES = 2**20


def agent_was_edited(card: Scorecard) -> bool:
    """Code counts from the scorecard's start. Any other file counts from its end, since agents write files too."""
    root, agent = card.orchestration.root, agent_of(card)
    if root is None or agent is None or not _uses_root(agent):
        return False
    if not os.path.isdir(root):
        return True
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_THE_AGENT]
        if any(_was_edited(Path(folder, name), card) for name in files):
            return True
    return False


def _uses_root(agent: HarnessSpec) -> bool:
    return any("root" in PLACEHOLDER.findall(text) for text in (agent.command, *agent.setup))


def _was_edited(path: Path, card: Scorecard) -> bool:
    since = card.created_at if path.suffix in _CODE else card.settled_at
    if since is None or path.suffix == ".log" or not path.is_file():
        return False
    status = path.stat()
    if status.st_ctime <= since.timestamp() or not status.st_size:
        return False
    # A report of this scorecard is written beside the eval, and is no part of its agent.
    try:
        with path.open("rb") as file:
            return card.id.encode() not in file.read(_REPORT_BYTES)
    except PermissionError:
        return True
