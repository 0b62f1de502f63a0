"""Actions on the agents themselves: connecting them, and pausing them."""

import asyncio
import os
from functools import partial

from diffwalker.base.errors import WalkError
from diffwalker.operations import pause
from diffwalker.review.action import LISTS, Palette, Section, choice
from diffwalker.review.controller import ReviewController
from diffwalker.review.state import Offer, Preview

AGENTS = Section("Agents")


@AGENTS.action(
    "pause",
    ["p"],
    "Pause all agents at their next tool call, or release them",
    LISTS,
    passive=True,
    irreversible=True,
    synonyms="stop",
)
async def toggle_pause(review: ReviewController, agent: str = "") -> None:
    review.say((await pause.toggle_pause(review.session, agent)).message)
    await review.reload_agents()


@AGENTS.action("pause_one", [], "Choose one agent to pause or release", passive=True, synonyms="stop")
async def choose_agent_to_pause(review: ReviewController) -> None:
    present = [agent for agent in review.state.agents if agent.state != "gone"]
    if not present:
        raise WalkError("No agent is here.", f"{review.keymap.label('connect')} connects those that are installed.")
    choices = [
        choice(agent.name, f"{agent.word} · {agent.command or agent.prompt}", partial(toggle_pause, review, agent.id))
        for agent in present
    ]
    review.set_overlay(Palette(choices, title="Pause or release"))


@AGENTS.action(
    "connect", ["L"], "Connect the coding agents that are installed", LISTS, irreversible=True, synonyms="setup hooks"
)
async def connect_agents(review: ReviewController) -> None:
    from diffwalker.operations.connect import connect, unconnected_agents

    workspace = review.session.handle.workspace
    agents = await asyncio.to_thread(unconnected_agents, workspace)
    if not agents:
        raise WalkError("No agent on PATH is left to connect.", "`diffwalker setup` names those that can be.")

    async def install() -> None:
        review.say(await asyncio.to_thread(connect, workspace, agents))
        review.state.unconnected = []

    about = (
        "This adds hooks to the files below. Each change then names its agent and prompt, and your notes reach that "
        "agent. `diffwalker setup AGENT --remove` takes the hooks out again."
    )
    files = [f"{agent.title}: {os.path.relpath(agent.settings, workspace)}" for agent in agents]
    review.set_overlay(Preview("Connect agents", about, [], [], files, [Offer("connect", "connect", install)]))
