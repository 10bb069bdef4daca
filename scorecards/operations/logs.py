"""This module writes one JSON object to a line, for log collectors."""

import logging
from datetime import UTC, datetime
from typing import Any

from celery import current_task
from pythonjsonlogger.json import JsonFormatter

from everdict.core.text import json_for_a_log


class JsonLines(JsonFormatter):
    def __init__(self) -> None:
        super().__init__()
        logging.captureWarnings(True)

    def format(self, record: logging.LogRecord) -> str:
        return json_for_a_log(super().format(record))

    def add_fields(self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]) -> None:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        log_data |= {"time": time, "level": record.levelname.lower(), "logger": record.name}
        log_data["message"] = record.getMessage()
        # Other extras are left out: Django's hold the whole request.
        log_data |= {name: getattr(record, name) for name in ("scorecard", "schedule") if hasattr(record, name)}
        if record.exc_info:
            log_data["traceback"] = self.formatException(record.exc_info)
        if current_task:
            log_data["task"] = current_task.name
            # A task's first argument, if it has one, is a scorecard's id.
            if current_task.request.args:
                log_data.setdefault("scorecard", current_task.request.args[0])
