"""Deciding which of a Talking Stick room's messages answer which annotation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from diffwalker.model.notes import Reply
from diffwalker.rooms.room import Parcel, Response
from diffwalker.rooms.stick_db import StickMessage

_SHORT_ID = 8


def match_replies(
    parcels: Sequence[Parcel], messages: Iterable[StickMessage], requests: Mapping[str, str], ourselves: str
) -> dict[str, Response]:
    """`messages` are oldest first. `requests` gives the parcel behind each `room ask`, by request id."""
    by_text = {part: parcel for parcel in parcels for part in parcel.route.parts}
    latest_to: dict[str | None, str] = {}
    replies = defaultdict(list)
    for message in messages:
        if message.sender == ourselves:
            if parcel := by_text.get(message.body):
                latest_to[parcel.route.recipient] = parcel.id
            continue
        if message.in_reply_to and message.in_reply_to in requests:
            answered = [requests[message.in_reply_to]]
        elif message.recipient is None or message.recipient.startswith("human:"):
            answered = [parcel.id for parcel in parcels if parcel.id[:_SHORT_ID] in message.body]
        else:
            continue  # Two agents talking about a note are not answering it.
        if not answered and message.recipient == ourselves and message.sender in latest_to:
            answered = [latest_to[message.sender]]
        for parcel_id in answered:
            replies[parcel_id].append(
                Reply(f"{message.event_id}:{parcel_id}", message.sender, message.body, message.at)
            )
    return {parcel_id: Response(replies=tuple(found)) for parcel_id, found in replies.items()}
