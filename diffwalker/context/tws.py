"""Asking the `tws` executable about a checkout, with read-only commands, a time limit and an output cap."""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from diffwalker.context import tws_reports
from diffwalker.context.records import Anchor, Failure, StackNode, Survey
from diffwalker.context.tws_reports import TwsError
from diffwalker.text import byte_size
from diffwalker.times import now_iso

SUPPORTED_VERSION = "v1.2.14"
TIMEOUT_SECONDS = 10.0
MAX_OUTPUT_BYTES = 4_000_000

_READ_EVERY_SECONDS = 0.01
_COMPLAINT_LENGTH = 200


async def survey(root: Path, branch: str | None) -> Survey | Failure:
    try:
        await _check_version(root)
        with _understanding("status"):
            status = tws_reports.read_status(await _report(root, "status"), root, branch)
    except TwsError as error:
        return Failure(str(error))
    nodes: list[StackNode] = []
    doubts = dict(status.doubts)
    for feature in dict.fromkeys(node.feature for node in status.candidates):
        candidates = [node for node in status.candidates if node.feature == feature]
        try:
            nodes += await _confirm(root, branch, feature, candidates)
        except TwsError as error:
            nodes += candidates
            doubts[feature] = str(error)
    return Survey(now_iso(), status.repo_root, status.features, tuple(nodes), doubts, await _anchor(root, status))


async def _check_version(root: Path) -> None:
    words = (await _run(root, "--version")).decode(errors="replace").split()
    if words[:3] != ["tws", "version", SUPPORTED_VERSION]:
        found = " ".join(words)[:_COMPLAINT_LENGTH]
        raise TwsError(f"Only tws {SUPPORTED_VERSION} is supported, and `tws --version` printed `{found}`.")


async def _confirm(root: Path, branch: str | None, feature: str, candidates: list[StackNode]) -> list[StackNode]:
    if feature.startswith("-"):
        raise TwsError(f"tws would take the feature name `{feature}` for an option.")
    with _understanding(f"stack status {feature}"):
        report = await _report(root, "stack", "status", feature)
        return [node for node in candidates if tws_reports.confirms(report, node, root, branch)]


async def _anchor(root: Path, status: tws_reports.Status) -> Anchor | None:
    try:
        with _understanding("registry check"):
            return tws_reports.read_anchor(await _report(root, "registry", "check"), root, status)
    except TwsError:
        return None  # The registry is optional. Without it, all that we lose is the proof of a move.


@contextmanager
def _understanding(command: str) -> Iterator[None]:
    try:
        yield
    except tws_reports.MALFORMED as error:
        raise TwsError(f"The report of `tws {command}` is cut off or has an unknown form.") from error


async def _report(root: Path, *arguments: str) -> Any:
    return json.loads(await _run(root, *arguments, "--json"))


async def _run(root: Path, *arguments: str) -> bytes:
    # Not asyncio's subprocesses: they wait for the pipes to close, which a child of tws can put off for ever.
    name = f"`tws {' '.join(arguments)}`"
    try:
        process = subprocess.Popen(
            ["tws", *arguments],
            cwd=root,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"GIT_OPTIONAL_LOCKS": "0"},
            start_new_session=True,
        )
    except OSError as error:
        raise TwsError(f"Cannot start tws: {error.strerror}.") from error
    with process:
        try:
            output, complaint = await _collect(process, name)
        finally:
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0:
        said = " ".join(complaint.decode(errors="replace").split())[:_COMPLAINT_LENGTH].rstrip(".")
        raise TwsError(f"{name} failed: {said or f'exit status {process.returncode}'}.")
    return output


async def _collect(process: subprocess.Popen[bytes], name: str) -> tuple[bytes, bytes]:
    assert process.stdout is not None and process.stderr is not None
    output, complaint = bytearray(), bytearray()
    pipes = {process.stdout.fileno(): output, process.stderr.fileno(): complaint}
    for descriptor in pipes:
        os.set_blocking(descriptor, False)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        ended = process.poll() is not None
        for descriptor, received in pipes.items():
            with suppress(BlockingIOError):
                while chunk := os.read(descriptor, 65536):
                    received.extend(chunk)
                    if len(received) > MAX_OUTPUT_BYTES:
                        raise TwsError(f"{name} printed more than {byte_size(MAX_OUTPUT_BYTES)}.")
        if ended:
            return bytes(output), bytes(complaint)
        if time.monotonic() > deadline:
            raise TwsError(f"{name} did not finish within {TIMEOUT_SECONDS:g} s.")
        await asyncio.sleep(_READ_EVERY_SECONDS)
