// Written by `diffwalker setup opencode`, which also updates and removes it. It does neither where your edits would go.
// Passes OpenCode's events to `diffwalker hook opencode`, and its answers to the model. Serves OpenCode 1 and 2.
import { spawn } from "node:child_process"

const [PROGRAM, ...ARGUMENTS] = ["diffwalker"]
const TIMEOUT_MS = 10000
const WAKE = 2

// An error in a plugin fails the agent's tool call, so none may get out but a pause's refusal.
const guarded =
  (handler) =>
  async (...values) => {
    try {
      return await handler(...values)
    } catch {}
  }

// How a shell command ended. The hook keeps only the end of its output.
const outcome = (output, exit) => ({ output: typeof output === "string" ? output.slice(-20000) : "", exit })

function start(payload, ...options) {
  const child = spawn(PROGRAM, [...ARGUMENTS, "hook", "opencode", ...options])
  const finished = new Promise((resolve) => {
    const text = { stdout: "", stderr: "" }
    for (const name in text) child[name]?.setEncoding("utf8").on("data", (chunk) => (text[name] += chunk))
    child.on("error", () => resolve({}))
    child.on("close", (code) => resolve({ code, ...text }))
  })
  child.stdin.on("error", () => {})
  child.stdin.end(JSON.stringify(payload))
  return { child, finished }
}

// `parentOf`, `prompt` and `interrupt` are all that it needs from either version of OpenCode.
function connect(cwd, parentOf, prompt, interrupt) {
  const roots = new Map()
  const waiters = new Map()
  const resting = new Set()
  const answers = new Map()
  let queue = Promise.resolve()

  // A subagent has a session of its own, but its edits are its parent's.
  async function rootOf(session) {
    if (!roots.has(session)) {
      const parent = await guarded(parentOf)(session)
      roots.set(session, parent ? await rootOf(parent) : session)
    }
    return roots.get(session)
  }

  async function payloadOf(hook_event_name, session, fields) {
    const root = await rootOf(session)
    return { hook_event_name, session_id: root, agent_id: root === session ? "" : session, cwd, ...fields }
  }

  // One at a time, so that the end of a turn is never recorded after the start of the next.
  function ask(name, session, fields) {
    const send = guarded(async () => {
      const { child, finished } = start(await payloadOf(name, session, fields))
      const timer = setTimeout(() => child.kill("SIGKILL"), TIMEOUT_MS)
      const { stdout } = await finished
      clearTimeout(timer)
      return JSON.parse(stdout)
    })
    return (queue = queue.then(send))
  }

  const report = async (...event) => (await ask(...event))?.hookSpecificOutput?.additionalContext

  async function idle(session) {
    if (roots.get(session) !== session) return
    resting.add(session)
    const last_assistant_message = answers.get(session)
    answers.delete(session)
    await report("Idle", session, { last_assistant_message })
    const { child, finished } = start(await payloadOf("Idle", session), "--wait")
    for (const handle of [child, child.stdout, child.stderr]) handle.unref?.()
    waiters.set(session, child)
    finished.then(
      guarded(async ({ code, stderr }) => {
        if (waiters.get(session) === child) waiters.delete(session)
        if (code === WAKE) await prompt(session, stderr.trim())
      }),
    )
  }

  async function end(session) {
    if (roots.get(session) !== session) return
    waiters.get(session)?.kill()
    await report("SessionEnd", session)
  }

  function call(tool_name, tool_use_id, tool_input, tool_response) {
    return { tool_name, tool_use_id, tool_input, tool_response }
  }

  return {
    idle,
    end,
    close: () => Promise.all([...roots.keys()].map(end)),
    prompted(session, text) {
      resting.delete(session)
      return report("UserPromptSubmit", session, { prompt: text })
    },
    said: (session, text) => roots.get(session) === session && answers.set(session, text),
    // Permission prompts and questions both leave the agent waiting for the operator.
    async waited(type, session) {
      const [subject, step] = type.split(".")
      if (!roots.has(session) || !["permission", "question"].includes(subject)) return
      if (step === "asked") await report("PermissionRequest", session, { tool_name: subject })
      if (step === "replied" || step === "rejected") await report("Answered", session)
    },
    async before(session, ...tool) {
      resting.delete(session)
      answers.delete(session)
      const answer = await ask("PreToolUse", session, call(...tool))
      const reason = answer?.hookSpecificOutput?.permissionDecisionReason
      if (!reason) return
      if (answer.continue === false) guarded(interrupt)(roots.get(session))
      throw new Error(reason)
    },
    // An interrupted call ends after its turn, when no model is there to read a note.
    after: (session, ...tool) => !resting.has(session) && report("PostToolUse", session, call(...tool)),
    failed: (session, ...tool) => report("ToolRefused", session, call(...tool)),
  }
}

async function server({ client, directory }) {
  const lastPrompts = new Map()
  const walker = connect(
    directory,
    async (id) => (await client.session.get({ path: { id } })).data?.parentID,
    // With no agent named, a session in plan mode would wake as one that may edit.
    (id, text) =>
      client.session.promptAsync({ path: { id }, body: { ...lastPrompts.get(id), parts: [{ type: "text", text }] } }),
    (id) => client.session.abort({ path: { id } }),
  )
  return {
    "chat.message": guarded(async ({ sessionID }, { message, parts }) => {
      lastPrompts.set(sessionID, { agent: message.agent, model: message.model })
      const typed = parts.find((part) => part.type === "text" && !part.ignored)
      if (!typed) return
      const notes = await walker.prompted(sessionID, typed.text)
      if (notes) typed.text += `\n\n${notes}`
    }),
    "tool.execute.before": (call, output) => walker.before(call?.sessionID, call?.tool, call?.callID, output?.args),
    "tool.execute.after": guarded(async ({ sessionID, tool, callID, args }, result) => {
      const notes = await walker.after(sessionID, tool, callID, args, outcome(result.output, result.metadata?.exit))
      if (notes && Array.isArray(result.content)) result.content.push({ type: "text", text: notes })
      else if (notes) result.output += `\n\n${notes}`
    }),
    "experimental.text.complete": guarded(async ({ sessionID }, { text }) => {
      walker.said(sessionID, text)
    }),
    event: guarded(async ({ event: { type, properties } }) => {
      const { sessionID, info, part } = properties
      if (type === "session.idle") await walker.idle(sessionID)
      if (type === "session.deleted") await walker.end(info.id)
      await walker.waited(type, sessionID)
      if (type === "message.part.updated" && part.type === "tool" && part.state.status === "error")
        await walker.failed(part.sessionID, part.tool, part.callID, part.state.input)
    }),
    dispose: guarded(walker.close),
  }
}

async function setup(context) {
  const walker = connect(
    context.location.directory,
    async (sessionID) => (await context.session.get({ sessionID })).parentID,
    (sessionID, text) => context.session.prompt({ sessionID, text, delivery: "queue" }),
    (sessionID) => context.session.interrupt({ sessionID }),
  )
  const onPrompt = async ({ sessionID, prompt }) => {
    const notes = await walker.prompted(sessionID, prompt.text)
    if (notes) prompt.text += `\n\n${notes}`
  }
  const beforeTool = (call) => walker.before(call?.sessionID, call?.tool, call?.id, call?.input)
  const afterTool = async (event) => {
    const report = event.status === "completed" ? walker.after : walker.failed
    const { output, exit } = event.result?.output ?? {}
    const notes = await report(event.sessionID, event.tool, event.id, event.input, outcome(output, exit))
    if (!notes) return
    const { content = JSON.stringify(event.result.output ?? "") } = event.result
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
    event.result = { ...event.result, content: [...parts, { type: "text", text: notes }] }
  }
  const onEvent = guarded(async ({ type, data }) => {
    if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) await walker.idle(data.sessionID)
    if (type === "session.deleted") await walker.end(data.sessionID)
    if (type === "session.text.ended") walker.said(data.sessionID, data.text)
    await walker.waited(type, data.sessionID)
  })
  await context.session.hook("prompt", guarded(onPrompt))
  await context.tool.hook("execute.before", beforeTool)
  await context.tool.hook("execute.after", guarded(afterTool))
  const closing = new AbortController()
  guarded(async () => {
    for await (const event of context.event.subscribe({ signal: closing.signal })) onEvent(event)
  })()
  return guarded(async () => {
    closing.abort()
    await walker.close()
  })
}

export default { id: "diffwalker", server, setup: guarded(setup) }
