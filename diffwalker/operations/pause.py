"""Stopping agents before their next tool call, and letting them go on."""

import asyncio
import time
from collections.abc import Sequence
from typing import Annotated

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import visible
from diffwalker.base.truncate import shortened
from diffwalker.model.story import AgentStatus
from diffwalker.operations.declaration import EVERYWHERE, Done, operation
from diffwalker.rooms.builtin.pauses import pause_agents, release_agents
from diffwalker.session.session import Session

_LONGEST_REASON = 1000
_LONGEST_COMMAND = 60

Agent = Annotated[str, "An agent's name or id. Default: every agent in the workspace."]


@operation(writes="review", custom=EVERYWHERE)
async def pause(session: Session, agent: Agent = "", reason: Annotated[str, "What the agent is told."] = "") -> Done:
    """Refuse an agent's tool calls until you release it or send it a prompt. A command that is running goes on."""
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"A reason may have {_LONGEST_REASON:,} characters.", "Say the rest in a note.")
    ids = [each.id for each in await _named(session, agent)]
    words = visible(reason.strip(), keep="\n\t")
    await asyncio.to_thread(pause_agents, str(session.handle.workspace), ids, not agent, words, time.time())
    agents = await _after_change(session, ids)
    if not agents:
        return Done("No agent is known to be working here. If one with hooks is, its next tool call is refused.")
    return Done("\n".join(map(_how_paused, agents)), [each.as_json() for each in agents])


@operation(writes="review", custom=EVERYWHERE)
async def release(session: Session, agent: Agent = "") -> Done:
    """Let a paused agent make tool calls again."""
    named = await _named(session, agent)
    await asyncio.to_thread(release_agents, str(session.handle.workspace), [each.id for each in named])
    agents = await _after_change(session, [each.id for each in named if each.pause])
    lines = [
        f"{each.name} is released" + (". Send it a prompt to have it go on." if each.state == "done" else ".")
        for each in agents
    ]
    nothing = f"{agent} is not paused." if agent else "No agent is paused."
    return Done("\n".join(lines) or nothing, [each.as_json() for each in agents])


@operation(writes="review", title="pause or release agents", custom=EVERYWHERE)
async def toggle_pause(session: Session, agent: Agent = "") -> Done:
    """Pause the agents, or release them if they are all paused."""
    named = await _named(session, agent)
    return await (release if named and all(each.pause for each in named) else pause)(session, agent)


async def _named(session: Session, name: str) -> list[AgentStatus]:
    """The agents that are still there and answer to a name. A harness's name means all its sessions."""
    present = [each for each in await session.story.agents() if each.state != "gone"]
    wanted = name.strip().lower()
    if not name:
        return present
    named = [each for each in present if each.id.startswith(wanted if ":" in wanted else f"{wanted}:")]
    if not named:
        names = ", ".join(each.name for each in present)
        remedy = f"Name one of these: {names}." if names else "Only an agent with hooks can be: see `diffwalker setup`."
        raise WalkError(f"No agent called {visible(name)} is here to be paused or released.", remedy)
    return named


async def _after_change(session: Session, ids: Sequence[str]) -> list[AgentStatus]:
    session.wake()
    return [each for each in await session.story.agents() if each.id in ids]


def _how_paused(agent: AgentStatus) -> str:
    command = visible(shortened(" ".join(agent.command.split()), _LONGEST_COMMAND))
    what = f"`{command}`" if command else "a command"
    if agent.state == "waiting":
        return f"{agent.name} is pausing, but what it is asking you about still runs if you allow it."
    if agent.open_calls:
        return f"{agent.name} is {agent.pause}. It is already running {what}, which a pause does not stop."
    if agent.pause == "pausing":
        return f"{agent.name} is pausing: its next tool call will be refused."
    return f"{agent.name} is paused until you release it or send it a prompt."
