"""The OpenCode plugin under Node, driven as OpenCode 1 drives it."""

import json
import shutil

import pytest

from diffwalker.agents.plugin_text import plugin_for
from tests.agents.players import Agent

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")

SCRIPT = """
import plugin from "./plugin.mjs"
const get = async ({ path }) => ({ data: { parentID: path.id === "child" ? "session-1" : undefined } })
const hooks = await plugin.server({ client: { session: { get } }, directory: process.cwd() })
const outputs = []
for (const [sessionID, filePath] of [["child", "a.py"], ["session-1", "b.py"]]) {
  const call = { sessionID, tool: "write", callID: filePath, args: { filePath } }
  const result = { output: "Wrote it." }
  await hooks["tool.execute.before"](call, call)
  await hooks["tool.execute.after"](call, result)
  outputs.push(result.output)
}
await hooks.event({ event: { type: "message.part.updated", properties: {} } })
console.log(JSON.stringify(outputs))
"""


def tool_outputs(folder, program):
    folder.write("plugin.mjs", plugin_for([program]))
    return json.loads(folder.run("--input-type=module", "-e", SCRIPT, program="node").out)


def test_subagent_edits_are_its_parents_and_only_the_parent_gets_notes(room, folder):
    parent = Agent("opencode", folder)
    room.post("For the parent", to=parent)

    in_child, in_parent = tool_outputs(folder, "diffwalker")

    assert in_child == "Wrote it." and in_parent.startswith("Wrote it.") and in_parent.endswith("For the parent")
    assert [(call.agent_id, call.paths) for call in room.calls()] == [(parent.id, {"a.py"}), (parent.id, {"b.py"})]


def test_tools_still_work_after_diffwalker_is_uninstalled(folder):
    assert tool_outputs(folder, str(folder.path / "uninstalled")) == ["Wrote it.", "Wrote it."]
