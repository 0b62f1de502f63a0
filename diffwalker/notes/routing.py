"""Choosing who receives a note, and in which room. No I/O."""

from typing import NamedTuple

from diffwalker.model.changes import agent_name
from diffwalker.model.notes import Recipients
from diffwalker.model.story import distinct_names
from diffwalker.rooms.builtin.activity import ASKING, ENDED, IDLE, WORKING
from diffwalker.rooms.room import LOCAL, Member, RefusedError, Roster, Route

_WAIT_REASONS = ((WORKING, "gets it at its next step"), (ASKING, "is at a permission prompt"), (IDLE, "is done"))


class Audience(NamedTuple):
    """Everybody who could receive a note at one moment."""

    local: Roster
    stick: Roster | None
    operator: str

    def route(self, changed_by: str | None, changed_at: float, recent_since: float) -> Route:
        """The route to the agent who made the change, else to the owner, else to whoever comes."""
        author = self._stick_member(changed_by)
        hooked = self.local.find(changed_by)
        if hooked and hooked.active and not (author and author.active):
            return Route(LOCAL, hooked.agent_id)
        if self.stick is None:
            return Route(LOCAL, None)
        owner = self.stick.find(self.stick.owner)
        at_work = author and (author is owner or max(changed_at, author.owned_until or 0) >= recent_since)
        if author and at_work and author.active and not author.is_person:
            return Route(self.stick.room_id, author.agent_id)
        if owner and owner.active and owner.agent_id != self.operator:
            return Route(self.stick.room_id, owner.agent_id)
        if self._stick_agents or (self.stick.active and not self._local_listens):
            return Route(self.stick.room_id, None)
        return Route(LOCAL, None)

    def route_to(self, name: str) -> Route:
        """The route to the operator's choice: an id, or a name or a start of an id that one member has."""
        agent_id = self._resolve(name)
        member, hooked = self._stick_member(agent_id), self.local.find(agent_id)
        if self.stick and member and self.stick.active and (member.active or not (hooked and hooked.active)):
            return Route(self.stick.room_id, member.agent_id, pinned=True)
        if self.stick and self.stick.active and not hooked:
            raise RefusedError(f"Nobody in the room is called {name}.", self._remedy)
        return Route(LOCAL, agent_id, pinned=True)

    def is_present(self, agent_id: str | None) -> bool:
        """Whether an agent is active in either room."""
        return any(member and member.active for member in (self._stick_member(agent_id), self.local.find(agent_id)))

    def is_listening(self, name: str) -> bool:
        """Whether a note that is addressed to this agent has anybody to read it."""
        return self.local.watched or self.is_present(self._resolve(name))

    def recipients(self, default_route: Route) -> Recipients:
        default = default_route.recipient
        listening = default is not None or bool(self._stick_agents) or self._local_listens
        return Recipients(default, [member.agent_id for member in self._present], listening)

    def readers(self, route: Route) -> list[Member]:
        """The hooked agents that would pick up a note left in the built-in room."""
        recipient = self.local.find(route.recipient)
        anybody = route.recipient is None or (not route.pinned and recipient and recipient.state == ENDED)
        return [member for member in self.local.active if member.harness and (anybody or member is recipient)]

    def wait_reason(self, route: Route) -> str:
        """Why a note in the built-in room has not been read yet."""
        readers, names = self.readers(route), distinct_names(member.agent_id for member in self._present)
        for state, words in _WAIT_REASONS:
            for reader in readers:
                if reader.state == state:
                    return f"{names[reader.agent_id]} {words}"
        if route.recipient and (route.pinned or self._local_listens):
            return f"{names[route.recipient]} is not listening"
        return "an agent is checking its inbox" if self.local.watched else "no agent is listening"

    @property
    def _stick_agents(self) -> list[Member]:
        return [member for member in self.stick.active if not member.is_person] if self.stick else []

    @property
    def _local_listens(self) -> bool:
        return self.local.watched or any(member.harness for member in self.local.active)

    @property
    def _present(self) -> list[Member]:
        """Active members of either room, an agent that is in both counted once."""
        in_stick = [member for member in self.stick.active if member.agent_id != self.operator] if self.stick else []
        return in_stick + [
            member for member in self.local.active if self._stick_member(member.agent_id) not in in_stick
        ]

    @property
    def _remedy(self) -> str:
        present = ", ".join(member.agent_id for member in self._present) or "nobody"
        return f"Present: {present}. Redirect it with `diffwalker annotations --retry --to AGENT`."

    def _resolve(self, name: str) -> str:
        if self._stick_member(name) or self.local.find(name):
            return name
        found = [
            member.agent_id
            for member in self._present
            if name in (member.display_name, agent_name(member.agent_id))
            or (":" in name and member.agent_id.startswith(name))
        ]
        if len(found) > 1:
            raise RefusedError(f"More than one agent is called {name}.", self._remedy)
        return found[0] if found else name

    def _stick_member(self, agent_id: str | None) -> Member | None:
        """The Talking Stick member with this id, or with the harness session that hooks know under it."""
        if self.stick is None:
            return None
        hooked = self.local.find(agent_id)
        session = hooked.harness_session if hooked else None
        same_session = (member for member in self.stick.active if session and member.harness_session == session)
        return self.stick.find(agent_id) or next(same_session, None)
