import hashlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from everdict.cli.process import manage, open_client
from everdict.core.home import prepare_home
from everdict.core.terminal import say
from everdict.errors import BadRequest
from everdict.outbound.addresses import LOOPBACK_HOSTS


def start_runner(max_concurrent: int, capabilities: list[str]) -> None:
    url, token = os.environ.get("EVERDICT_URL", ""), os.environ.pop("EVERDICT_RUNNER_TOKEN", "").strip()
    if not (url and token.startswith("rnr_") and token.isascii() and token.isprintable()):
        raise BadRequest("Set EVERDICT_URL, and EVERDICT_RUNNER_TOKEN to what `everdict runners pair LABEL` printed.")
    if not _is_encrypted_or_local(url):
        raise BadRequest("EVERDICT_URL must start with https://, since a runner is sent secrets and commands to run.")
    # The runner gets a home of its own, so that it clears away no containers but its own.
    home = prepare_home(Path(os.environ.get("EVERDICT_HOME") or ".everdict"))
    os.environ["EVERDICT_HOME"] = str(home / f"runner-{hashlib.sha256(token.encode()).hexdigest()[:12]}")
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(f"EVERDICT_{name}", None)
        os.environ.pop(f"EVERDICT_{name}_FILE", None)
    manage(
        "scorecards.commands.runner:runner",
        url=url,
        token=token,
        max_concurrent=max_concurrent,
        capabilities=capabilities,
    )


def _is_encrypted_or_local(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.port != 0 and (
            parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS)
        )
    except ValueError as error:
        raise BadRequest(f"EVERDICT_URL is not a URL: {error}.") from None


def show_runners() -> None:
    with open_client() as client:
        runners = list(client.items("/runners"))
    width = max((len(runner["label"]) for runner in runners), default=0)
    for runner in runners:
        absence = "offline" if runner.get("seenAt") else "never seen"
        state = "online" if runner["online"] else absence
        say(f"{runner['label']:{width}}  {state:10}  {runner.get('os', ''):5}  {', '.join(runner['capabilities'])}")
    if not runners:
        say("There are no runners. Pair one with: everdict runners pair LABEL")
