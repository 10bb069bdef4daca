"""This module is the entry point, and turns errors and signals into exit codes."""

import gc
import os
import signal
import sys
import traceback
from typing import NoReturn

from everdict.cli.exits import Exit
from everdict.core.process import on_stop
from everdict.core.terminal import warn
from everdict.errors import EverdictError, NoBaseline


def main() -> NoReturn:
    # Start-up makes many objects and no garbage, so looking for any would only slow it. `settle_memory` resumes.
    gc.disable()
    on_stop(signal.default_int_handler)
    try:
        code = _run()
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 128 + signal.SIGPIPE
    # Otherwise the interpreter walks every object on its way out.
    gc.freeze()
    sys.exit(code)


def _run() -> int:
    try:
        from everdict.cli.commands import app

        app()
    except SystemExit as done:
        # Typer ends with 1 when its reader has gone, as `head` does, and that would read as a regression.
        if isinstance(done.__context__, BrokenPipeError):
            raise done.__context__ from None
        return int(done.code or 0)
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        raise
    except Exception as error:
        return _report(error)
    return Exit.OK


def _report(error: Exception) -> Exit:
    from everdict.core.disk import disk_fault

    error = disk_fault(error) or error
    if isinstance(error, EverdictError):
        warn(f"error: {error.message}")
        return Exit.BAD_INPUT if error.status < 500 and not isinstance(error, NoBaseline) else Exit.COULD_NOT_TELL
    # Python's own code for a crash is 1, which would read as a regression.
    warn(traceback.format_exc().rstrip())
    return Exit.COULD_NOT_TELL
