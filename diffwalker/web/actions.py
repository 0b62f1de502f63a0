"""What a page can change: marks, drafts, notes and threads. Nothing here writes to the workspace."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count, visible
from diffwalker.history.changeset import Delta
from diffwalker.history.quoting import target_for, wide_target
from diffwalker.model.notes import NOBODY_LISTENING, Draft, NoteAnchor, check_body
from diffwalker.review.state import Scope
from diffwalker.web.address import Address
from diffwalker.web.listing import changes_of, deltas_of, scope_of
from diffwalker.web.matches import one_page
from diffwalker.web.site import OutOfDateError, SessionView, flag_key

_MOST_NEW_DRAFTS = 200

_Value = TypeVar("_Value", str, int, bool)
_Result = dict[str, Any]


class Fields:
    """The JSON object that a page sent."""

    def __init__(self, body: bytes) -> None:
        try:
            self._values = json.loads(body)
        except (ValueError, RecursionError):
            self._values = None
        if not isinstance(self._values, dict):
            raise UsageError("The request is not a JSON object.")

    def optional(self, name: str, kind: type[_Value]) -> _Value | None:
        value = self._values.get(name)
        if value is None or type(value) is kind:
            return value
        raise UsageError(f"`{name}` in the request is of the wrong type.")

    def required(self, name: str, kind: type[_Value]) -> _Value:
        value = self.optional(name, kind)
        if value is None:
            raise UsageError(f"The request has no `{name}`.")
        return value


async def mark(served: SessionView, fields: Fields) -> _Result:
    """Mark or unmark one diff, as it was shown."""
    delta, scope = served.shown(fields.required("key", str))
    served.replaced_marks = await served.session.marks.set_reviewed(
        [delta], fields.required("reviewed", bool), scope.turn
    )
    return {}


async def mark_all(served: SessionView, fields: Fields) -> _Result:
    deltas, scope = await _listed(served, fields)
    served.replaced_marks = await served.session.marks.set_reviewed(deltas, True, scope.turn)
    return {"message": f"Marked {count(len(deltas), 'change' if scope.view == 'changes' else 'file')} reviewed."}


async def take_back_mark(served: SessionView, _: Fields) -> _Result:
    marks, served.replaced_marks = served.replaced_marks, {}
    if not marks:
        raise WalkError("There is no mark to take back.")
    await served.session.marks.set(marks)
    return {"message": f"Took back the mark on {count(len(marks), 'file')}."}


async def open_draft(served: SessionView, fields: Fields) -> _Result:
    """What the editor needs for a kept draft, a reply or a new note. A draft kept for the same place is reused."""
    notes = served.session.notes
    if draft_id := fields.optional("id", str):
        draft = await _draft(served, draft_id)
    else:
        if thread := fields.optional("reply_to", str):
            draft = notes.new_reply(await notes.thread(thread))
        else:
            draft = notes.new_draft(await _target(served, fields))
        place = draft.target, draft.reply_to
        draft = next((kept for kept in await notes.drafts() if (kept.target, kept.reply_to) == place), draft)
    served.new_drafts[draft.id] = draft._replace(body="")
    if len(served.new_drafts) > _MOST_NEW_DRAFTS:
        del served.new_drafts[next(iter(served.new_drafts))]
    target, recipients = draft.target, await notes.recipients(draft.target, draft.reply_to)
    old = " (old lines)" if target.side == "before" and target.lines else ""
    return {
        "id": draft.id,
        "title": visible(f"{'Reply' if draft.reply_to else 'Note'} on {target.place}{old}"),
        "body": _well_formed(draft.body),
        "to": draft.addressed_to,
        "usual_recipient": visible(await _named(served, recipients.default)),
        "recipients": [_well_formed(choice) for choice in recipients.choices],
        "can_suggest": target.lines is not None and target.side == "after",
    }


async def save_draft(served: SessionView, fields: Fields) -> _Result:
    """Save a draft, or remove it if it is empty."""
    draft = await _edited(served, fields)
    if draft.body.strip():
        check_body(draft.body)
    await served.session.notes.save_draft(draft)
    return {}


async def send_draft(served: SessionView, fields: Fields) -> _Result:
    return await _send(served, await _edited(served, fields))


async def suggest(served: SessionView, fields: Fields) -> _Result:
    draft = await _draft(served, fields.required("id", str))
    return {"text": _well_formed(await served.session.notes.suggestion(draft.target))}


async def explain(served: SessionView, fields: Fields) -> _Result:
    session = served.session
    return await _send(served, session.notes.new_draft(await _target(served, fields), session.settings.explain_text))


async def ask_to_undo(served: SessionView, fields: Fields) -> _Result:
    session = served.session
    return await _send(served, session.notes.new_draft(await _target(served, fields), session.settings.undo_text))


async def send_review(served: SessionView, fields: Fields) -> _Result:
    sent = await served.session.notes.send_drafts(fields.optional("summary", str) or "")
    return {"message": f"Sent {count(len(sent), 'note')} as one review."}


async def resolve(served: SessionView, fields: Fields) -> _Result:
    await served.session.notes.resolve(fields.required("id", str))
    return {}


async def reopen(served: SessionView, fields: Fields) -> _Result:
    await served.session.notes.reopen(fields.required("id", str))
    return {}


async def withdraw(served: SessionView, fields: Fields) -> _Result:
    gone = await served.session.notes.withdraw(fields.required("id", str))
    return {"message": "Draft discarded." if isinstance(gone, Draft) else "Note withdrawn."}


async def retry(served: SessionView, _: Fields) -> _Result:
    left = await served.session.notes.deliver(retry=True)
    return {"message": visible(f"Still undelivered: {left[0].error or left[0].status}") if left else "Delivered."}


async def dismiss_flag(served: SessionView, fields: Fields) -> _Result:
    """Dismiss a flag, or bring back one that is dismissed."""
    index, key = served.findings.index, fields.required("id", str)
    flag = next((each.flag for each in index.recorded if flag_key(each.flag) == key), None)
    if flag is None:
        raise OutOfDateError("That flag is gone.")
    await served.session.flags.dismiss(flag, not index.is_dismissed(flag))
    return {}


async def record(served: SessionView, _: Fields) -> _Result:
    served.session.record_again()
    return {}


ACTIONS: dict[str, Callable[[SessionView, Fields], Awaitable[_Result]]] = {
    "/do/mark": mark,
    "/do/mark-all": mark_all,
    "/do/take-back-mark": take_back_mark,
    "/do/open-draft": open_draft,
    "/do/save-draft": save_draft,
    "/do/send-draft": send_draft,
    "/do/suggest": suggest,
    "/do/explain": explain,
    "/do/ask-to-undo": ask_to_undo,
    "/do/send-review": send_review,
    "/do/resolve": resolve,
    "/do/reopen": reopen,
    "/do/withdraw": withdraw,
    "/do/retry": retry,
    "/do/dismiss-flag": dismiss_flag,
    "/do/record": record,
}


async def _listed(served: SessionView, fields: Fields) -> tuple[list[Delta], Scope]:
    """All that a page lists, as it stood at the last change that the page knew of."""
    if fields.required("session", str) != served.session.id:
        raise OutOfDateError("The session was reset.", "Reload the page.")
    url = urlsplit(fields.required("url", str))
    address, known = Address.parse(url.path, dict(parse_qsl(url.query))), fields.required("last_seq", int)
    address = address._replace(until=known if address.until is None else min(address.until, known))
    scope = await scope_of(served, address)
    if scope.view == "changes":
        deltas = [delta async for page in changes_of(served, address) for delta in page if delta.last.seq <= known]
    else:
        deltas = await deltas_of(served, address, scope)
    if address.search:
        deltas = (await served.matches.find(one_page(deltas), address.search, address.ignore_whitespace)).deltas
    if not deltas:
        raise WalkError("Nothing is listed here.")
    return deltas, scope


async def _target(served: SessionView, fields: Fields) -> NoteAnchor:
    """Lines of a diff, counted from 1 as it has them; or a whole diff; or with no `key`, all that a page lists."""
    key = fields.optional("key", str)
    if key is None:
        deltas, scope = await _listed(served, fields)
        return wide_target(deltas, scope.name or "all changes")
    delta, scope = served.shown(key)
    first, last = fields.optional("first", int), fields.optional("last", int)
    document = (await served.session.diffs.load(delta, expanded=first is not None)).document
    if first is None:
        return target_for(delta, document, scope=scope.name)
    side = fields.required("side", str)
    if last is None or not 1 <= first <= last or side not in ("before", "after"):
        raise UsageError("The request names no lines.")
    return target_for(delta, document, "before" if side == "before" else "after", (first, last), scope.name)


async def _draft(served: SessionView, draft_id: str) -> Draft:
    kept = {draft.id: draft for draft in await served.session.notes.drafts()}
    draft = kept.get(draft_id) or served.new_drafts.get(draft_id)
    if draft is None:
        raise OutOfDateError("What this note was about is gone.", "Select lines again, and your text goes with them.")
    return draft


async def _edited(served: SessionView, fields: Fields) -> Draft:
    draft = await _draft(served, fields.required("id", str))
    return draft._replace(body=_well_formed(fields.required("body", str)), addressed_to=fields.optional("to", str))


async def _send(served: SessionView, draft: Draft) -> _Result:
    notes = served.session.notes
    await notes.add(draft)
    known = await notes.recipients(draft.target, draft.reply_to)
    if known.problem:
        return {"message": visible(f"Note saved, but it cannot be delivered yet. {known.problem}")}
    if not known.listening:
        return {"message": f"Note saved. {NOBODY_LISTENING}"}
    return {"message": visible(f"Sent to {await _named(served, draft.addressed_to or known.default)}.")}


async def _named(served: SessionView, recipient: str | None) -> str:
    return (await served.session.story.names())[recipient] if recipient else "the first agent to look"


def _well_formed(text: str) -> str:
    """Without halves of surrogate pairs, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
