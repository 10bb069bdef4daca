import logging

from everdict.core.text import without_controls, without_log_commands


class PlainLines(logging.Formatter):
    """Messages and tracebacks quote what agents printed, and an embedded run logs to a terminal or a CI job."""

    def format(self, record: logging.LogRecord) -> str:
        return without_log_commands(without_controls(super().format(record)))
