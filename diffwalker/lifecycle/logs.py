"""Where diagnostics go. Never to the terminal, which belongs to the screen or is gone."""

import logging
import os
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from diffwalker.base.paths import private_dir
from diffwalker.store.directory import workspace_key

MAX_LOG_BYTES = 1024 * 1024


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        stream = super()._open()
        os.fchmod(stream.fileno(), 0o600)
        return stream


def log_path(workspace: Path) -> Path:
    return Path(private_dir("logs"), f"{workspace_key(workspace)}.log")


def log_to_file(workspace: Path) -> None:
    handler = _PrivateLog(
        log_path(workspace),
        maxBytes=MAX_LOG_BYTES,
        backupCount=1,
        delay=True,
        encoding="utf-8",
        errors="backslashreplace",
    )
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(process)d %(levelname)s %(message)s", force=True)
    logging.getLogger("diffwalker").setLevel(logging.INFO)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A full disk must not spill tracebacks over the screen.
