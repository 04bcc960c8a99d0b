"""Logs as one JSON object a line, on standard error."""

import logging
import traceback

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


def _describe_exception(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Give an exception's type and stack. Its message may quote responses, so it is left out."""
    if found := event.pop("exc_info", None):
        error = found[1] if isinstance(found, tuple) else found
        if isinstance(error, BaseException):
            frames = traceback.extract_tb(error.__traceback__)
            event["exception"] = type(error).__name__
            event["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return event


def configure_logs(level: str) -> None:
    """Send the product's logs, and the warnings of its libraries, through one formatter."""
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    processors: list[Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _describe_exception,
        structlog.processors.JSONRenderer(),
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=processors))
    logging.captureWarnings(True)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("anchorline", "anchorline_workers"):
        logging.getLogger(package).setLevel(level.upper())
