"""A Jupyter notebook as text to read: the source of its cells, with each cell's outputs folded into one line. Pure."""

import json
import json.scanner
import logging
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from diffwalker.base.text import count, narrowed

log = logging.getLogger(__name__)

CELL_MARK = "# %%"


class NotebookText(NamedTuple):
    """The text in UTF-8, and for each of its lines the index of the line of the file that it comes from."""

    body: bytes
    file_lines: list[int]


class _Located(str):
    """A JSON string that knows the index of its line."""

    line: int


def notebook_text(body: bytes) -> NotebookText | None:
    """A notebook as text, or None if we cannot read it, as in the middle of a merge conflict."""
    if not body:
        return NotebookText(b"", [])
    try:
        cells = _parse(narrowed(body).decode())["cells"]
        lines = [line for cell in cells for line in _cell_lines(cell)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        log.info("A notebook is shown as plain text: %r", error)
        return None
    text = "".join(f"{line}\n" for line, _ in lines)
    return NotebookText(text.encode(errors="backslashreplace"), [file_line for _, file_line in lines])


def _parse(text: str) -> Any:
    """Parse JSON, with every string value a `_Located`."""
    decoder: Any = json.JSONDecoder()
    parse_string = decoder.parse_string
    line = counted_to = 0

    def parse_located(source: str, start: int, strict: bool) -> tuple[str, int]:
        nonlocal line, counted_to
        value, end = parse_string(source, start, strict)
        line += source.count("\n", counted_to, start)
        counted_to = end
        located = _Located(value)
        located.line = line
        return located, end

    decoder.parse_string = parse_located
    # The scanner written in C would not call our function.
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


def _cell_lines(cell: Any) -> Iterator[tuple[str, int]]:
    """A cell's lines, each with its line in the file.

    Cells are not numbered, or inserting one would change all those after it.
    """
    kind = cell["cell_type"]
    yield f"{CELL_MARK} [{' '.join(kind.split())}]", kind.line
    source = cell["source"]
    unfinished, file_line = "", kind.line
    pieces: list[_Located] = source if isinstance(source, list) else [source]
    for piece in pieces:
        *whole, unfinished = (unfinished + piece).split("\n")
        file_line = piece.line
        yield from ((line, file_line) for line in whole)
    if unfinished:
        yield unfinished, file_line
    if cell.get("outputs"):
        yield _folded(cell["outputs"]), file_line


def _folded(outputs: list[dict[str, Any]]) -> str:
    """One line that changes whenever the outputs do, but not when a cell is only run again."""
    contents = [{key: value for key, value in output.items() if key != "execution_count"} for output in outputs]
    checksum = zlib.crc32(json.dumps(contents, sort_keys=True).encode())
    errors = [" ".join(output["ename"].split()) for output in outputs if "ename" in output]
    return "# ‹" + ", ".join([f"{count(len(outputs), 'output')} folded", *errors, f"checksum {checksum:08x}"]) + "›"
