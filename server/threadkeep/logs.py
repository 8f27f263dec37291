"""Structured logs. They hold ids, counts and error codes, never message text or secrets."""

import structlog

log: structlog.stdlib.BoundLogger = structlog.get_logger("threadkeep")
