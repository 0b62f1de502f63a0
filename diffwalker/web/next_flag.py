"""Where the key for the next flag leads from a page."""

from typing import NamedTuple

from diffwalker.base.text import visible
from diffwalker.flags.flag import RecordedFlag
from diffwalker.web.address import Address
from diffwalker.web.listing import deltas_of, scope_of
from diffwalker.web.site import SessionView, flag_key

_PATIENCE_SECONDS = 1.0


class Stop(NamedTuple):
    """A flag to go to. One that has no diff has no `url`. The page gives `id` back to go on from it."""

    message: str
    id: str | None = None
    url: str | None = None


async def next_flag(served: SessionView, address: Address, after: str) -> Stop:
    """The open flag that follows the one with the id `after`, or else the first."""
    findings, index = served.findings, served.findings.index
    await findings.catch_up()
    is_searching = not await findings.reporting.finished(_PATIENCE_SECONDS)
    await findings.triaging.finished(_PATIENCE_SECONDS)
    if findings.problem:
        raise findings.problem
    # Dismissed flags keep their places in the order, so that we go on from one that was just dismissed.
    listed = {_id(each): (each, url) for each, url in await _listed(served, address)}
    ids = list(listed)
    start = _place_after(ids, after)
    open_ids = [name for name in ids if index.is_open(listed[name][0])]
    onward = next((name for name in ids[start:] + ids[:start] if index.is_open(listed[name][0])), None)
    caveat = " The search is still running." if is_searching else ""
    if onward is None:
        elsewhere = f" The Flags page has the session's {len(index.open):,}." if index.open else ""
        return Stop(f"No flags here.{elsewhere}{caveat}")
    found, url = listed[onward]
    message = f"Flag {open_ids.index(onward) + 1} of {len(open_ids)}."
    if url is None:
        message += visible(f" {found.flag.path}: {found.flag.detail} {found.attribution.label}. It has no diff.")
    return Stop(message + caveat, onward, url)


async def _listed(served: SessionView, address: Address) -> list[tuple[RecordedFlag, str | None]]:
    """Each flag with its address. In a changeset, those of its files in their order; elsewhere, all by urgency."""
    index, scope = served.findings.index, await scope_of(served, address)
    if scope.view == "changes":
        return [
            (each, None if each.seq is None else address.link(f"/file/{each.seq}", **_line(each)))
            for each in index.recorded
        ]
    deltas = index.flagged_among(await deltas_of(served, address, scope))
    return [
        (each, address.url(at=delta.last.seq, search="", **_line(each)))
        for delta in deltas
        for each in index.of_net(delta)
    ]


def _line(found: RecordedFlag) -> dict[str, int | None]:
    name = "old_line" if found.flag.side == "before" else "line"
    return {"line": None, "old_line": None, name: found.flag.line}


def _id(found: RecordedFlag) -> str:
    return f"{flag_key(found.flag)}-{found.seq}-{found.flag.line}"


def _place_after(ids: list[str], after: str) -> int:
    """The index after a flag's, also if its line has shifted since. 0 if it is not listed."""
    if after in ids:
        return ids.index(after) + 1
    key = after.partition("-")[0]
    return next((place + 1 for place, name in enumerate(ids) if name.partition("-")[0] == key), 0)
