"""Log configuration for workers and the API. Each event is one line, and the items of `extra` become its fields."""

import logging
import sys

from structlog import dev, processors, stdlib
from structlog.typing import EventDict

from lnt.settings import Settings


def configure_logs(settings: Settings) -> None:
    """Send every library's records to standard error, in one format."""
    terminal = sys.stderr.isatty()
    as_text = settings.log_format == "text" if settings.log_format else terminal
    formatter = stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            processors.TimeStamper("iso", key="time"),
            stdlib.add_log_level,
            stdlib.add_logger_name,
            stdlib.ExtraAdder(),
            _without_colours,
            processors.format_exc_info,
        ],
        processor=dev.ConsoleRenderer(
            colors=terminal, timestamp_key="time", exception_formatter=dev.plain_traceback, repr_native_str=True
        )
        if as_text
        else processors.JSONRenderer(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("lnt", "lnt_service", "lnt_worker", "uvicorn.error"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


def _without_colours(_: object, __: str, event: EventDict) -> EventDict:
    """Drop the second, coloured copy that Uvicorn adds to each of its messages."""
    event.pop("color_message", None)
    return event
