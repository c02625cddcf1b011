"""The service's logs: one line an event, with whatever was passed as `extra` in fields of its own."""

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
    for talkative in ("lnt", "lnt_service", "lnt_worker", "uvicorn.error"):
        logging.getLogger(talkative).setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


def _without_colours(_: object, __: str, event: EventDict) -> EventDict:
    """Uvicorn adds a second copy of its message, for terminals."""
    event.pop("color_message", None)
    return event
