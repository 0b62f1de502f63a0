"""Asking the `tws` executable about a checkout, with read-only commands, a time limit and an output cap."""

import asyncio
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from diffwalker.base.subprocesses import MOST_OUTPUT_BYTES, TooMuchOutputError, run_program
from diffwalker.base.text import byte_size
from diffwalker.base.times import now_iso
from diffwalker.context import tws_reports
from diffwalker.context.records import Anchor, StackNode, TwsAnswer, TwsFailure
from diffwalker.context.tws_reports import TwsError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10.0

# Later releases with the same major number are judged by the schema version in their reports.
_OLDEST_VERSION = (1, 2, 14)
_VERSION = re.compile(r"tws version v(\d+)\.(\d+)\.(\d+)\b")
_COMPLAINT_LENGTH = 200


async def survey(root: Path, branch: str | None) -> TwsAnswer | TwsFailure:
    """What TWS says about a checkout on a branch, or why it gives no answer."""
    try:
        await _check_version(root)
        with _reading_report("status"):
            status = await asyncio.to_thread(tws_reports.read_status, await _report(root, "status"), root, branch)
    except TwsError as error:
        log.info("No TWS context: %s", error)
        return TwsFailure(str(error))
    nodes: list[StackNode] = []
    doubts = dict(status.doubts)
    for feature in dict.fromkeys(node.feature for node in status.candidates):
        candidates = [node for node in status.candidates if node.feature == feature]
        try:
            nodes += await _confirm(root, branch, feature, candidates)
        except TwsError as error:
            nodes += candidates
            doubts[feature] = str(error)
    return TwsAnswer(now_iso(), status.repo_root, status.features, tuple(nodes), doubts, await _anchor(root, status))


async def _check_version(root: Path) -> None:
    said = " ".join((await _run(root, "--version")).split())[:_COMPLAINT_LENGTH]
    found = _VERSION.match(said)
    version = tuple(map(int, found.groups())) if found else (0,)
    if version < _OLDEST_VERSION or version[0] != _OLDEST_VERSION[0]:
        raise TwsError(f"Only tws v1.2.14 and later 1.x are supported, and `tws --version` printed `{said}`.")


async def _confirm(root: Path, branch: str | None, feature: str, candidates: list[StackNode]) -> list[StackNode]:
    if feature.startswith("-"):
        raise TwsError(f"tws would take the feature name `{feature}` for an option.")
    with _reading_report(f"stack status {feature}"):
        report = await _report(root, "stack", "status", feature)
        return [
            node for node in candidates if await asyncio.to_thread(tws_reports.confirms, report, node, root, branch)
        ]


async def _anchor(root: Path, status: tws_reports.Status) -> Anchor | None:
    try:
        with _reading_report("registry check"):
            checks = await _report(root, "registry", "check")
            return await asyncio.to_thread(tws_reports.read_anchor, checks, root, status)
    except TwsError as error:
        log.info("No TWS registry: %s", error)
        return None  # The registry is optional. Without it, all that we lose is the proof of a move.


@contextmanager
def _reading_report(command: str) -> Iterator[None]:
    """Turn the errors of reading a report of the wrong form into one for the operator."""
    try:
        yield
    except tws_reports.MALFORMED as error:
        raise TwsError(f"The report of `tws {command}` is cut off or has an unknown form.") from error


async def _report(root: Path, *arguments: str) -> Any:
    return json.loads(await _run(root, *arguments, "--json"))


async def _run(root: Path, *arguments: str) -> str:
    name = f"`tws {' '.join(arguments)}`"
    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}
    try:
        status, output, errors = await run_program(
            ["tws", *arguments], TIMEOUT_SECONDS, folder=root, environment=environment
        )
    except TimeoutError as error:
        raise TwsError(f"{name} did not finish within {TIMEOUT_SECONDS:g} s.") from error
    except TooMuchOutputError as error:
        raise TwsError(f"{name} printed more than {byte_size(MOST_OUTPUT_BYTES)}.") from error
    except OSError as error:
        raise TwsError(f"Cannot start tws: {error.strerror}.") from error
    if status != 0:
        said = " ".join(errors.split())[:_COMPLAINT_LENGTH].rstrip(".")
        raise TwsError(f"{name} failed: {said or f'exit status {status}'}.")
    return output
