"""Each real client: how to point it at our model server with a dummy key, start it, and name its tools."""

import json
import os
from pathlib import Path

KEY = "dummy-key-for-a-scripted-model"


def write_settings(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings if isinstance(settings, str) else json.dumps(settings))


class Client:
    """`dialogs` are its questions at start-up, with the keys that answer them. `ready` and `asks` are screen texts."""

    packages = "."
    wakes = True
    has_call_ids = True  # Whether its hooks know a call by the id that the model gave it.
    dialogs = ()
    sees_its_stop = True  # Whether a note can extend the turn of a one-shot run.
    hears_at_a_prompt = True
    tells_results = True  # Whether its hooks say how a command ended.
    ends_at_a_pause = True  # Whether a refusal can end its turn.
    mcp_tool = None  # Its name for one of our tools, if the scenarios have it call one.

    def __init__(self, workspace, url):
        self.workspace = workspace
        self.url = url
        self.home = Path.home()
        self.bin = Path(os.environ["PYTEST_AGENT_CLIENTS"], self.packages, "node_modules/.bin")
        self.program = str(self.bin / self.harness)

    def interactive(self):
        return [self.program]


class Claude(Client):
    harness = "claude"
    ready = "? for shortcuts"
    asks = "Do you want to proceed"
    mcp_tool = "mcp__diffwalker__list_recent_diffs"
    dialogs = (("keep manual mode", ("Escape",)),)

    def configure(self):
        project = {str(self.workspace): {"hasTrustDialogAccepted": True}}
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
        write_settings(self.home / ".claude.json", state | {"projects": project})
        allowed = {"defaultMode": "default", "allow": ["Write", "Edit", "Bash(sh allowed.sh)", self.mcp_tool]}
        write_settings(self.home / ".claude/settings.json", {"permissions": allowed})
        switches = ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY, **dict.fromkeys(switches, "1")}

    def headless(self, prompt):
        return [self.program, "-p", prompt]

    def create(self, name, line):
        return "Write", {"file_path": str(self.workspace / name), "content": f"{line}\n"}

    def shell(self, command):
        return "Bash", {"command": command}

    def subagent(self, task):
        return "Agent", {"description": "Help", "prompt": task, "subagent_type": "general-purpose"}


class Codex(Client):
    harness = "codex"
    model = "gpt-5.5"
    tells_results = False
    ends_at_a_pause = False
    ready = "? for shortcuts"
    asks = "Would you like to run"
    dialogs = (("Hooks need review", ("2", "Enter")), ("Use existing model", ("Down", "Enter")))

    def configure(self):
        write_settings(
            self.home / ".codex/config.toml",
            f"""model = "{self.model}"
                model_provider = "scripted"
                sandbox_mode = "danger-full-access"
                check_for_update_on_startup = false
                analytics.enabled = false
                feedback.enabled = false
                features = {{ daemon_updates = false, plugins = false, apps = false }}
                projects."{self.workspace}".trust_level = "trusted"
                [model_providers.scripted]
                name = "scripted"
                base_url = "{self.url}/v1"
                env_key = "SCRIPTED_KEY"
                """,
        )
        write_settings(self.home / ".codex/rules/ask.rules", 'prefix_rule(pattern=["sh", "ask.sh"], decision="prompt")')
        return {"SCRIPTED_KEY": KEY}

    def headless(self, prompt):
        # Nobody is there to approve the hooks. The interactive scenario approves them as a person does.
        return [self.program, "exec", "--dangerously-bypass-hook-trust", prompt]

    def create(self, name, line):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch"

    def shell(self, command):
        return "exec_command", {"cmd": command}


class CodexScripting(Codex):
    """Newer models call Codex's tools from a script."""

    model = "gpt-6-sol"
    dialogs = Codex.dialogs[:1]
    has_call_ids = False

    def create(self, name, line):
        return self._script(*super().create(name, line))

    def shell(self, command):
        return self._script(*super().shell(command))

    def subagent(self, task):
        return "spawn_agent", {"task_name": "helper", "message": task, "fork_turns": "none"}

    def _script(self, tool, arguments):
        return "exec", f"text(await tools.{tool}({json.dumps(arguments)}))"


class Gemini(Client):
    harness = "gemini"
    wakes = False
    has_call_ids = False
    ready = "Type your message"
    asks = "Allow execution"

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "model": {"name": "gemini-2.5-flash"},
        }
        write_settings(
            self.home / ".gemini/policies/allowed.toml",
            """rule = [
                { toolName = "write_file", decision = "allow", priority = 100 },
                { toolName = "run_shell_command", commandPrefix = "sh allowed.sh", decision = "allow", priority = 100 },
            ]""",
        )
        write_settings(self.home / ".gemini/settings.json", settings)
        write_settings(self.home / ".gemini/trustedFolders.json", {str(self.workspace): "TRUST_FOLDER"})
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": KEY}

    def headless(self, prompt):
        return [self.program, "-p", prompt]

    def create(self, name, line):
        return "write_file", {"file_path": name, "content": f"{line}\n"}

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def subagent(self, task):
        return "invoke_agent", {"agent_name": "generalist", "prompt": task}


class Copilot(Client):
    harness = "copilot"
    wakes = False
    has_call_ids = False
    hears_at_a_prompt = False
    ends_at_a_pause = False
    ready = "Run /init"
    asks = "Do you want to run"
    mcp_tool = "diffwalker-list_recent_diffs"

    def configure(self):
        write_settings(
            self.home / ".copilot/config.json", {"trusted_folders": [str(self.workspace)], "banner": "never"}
        )
        provider = {"BASE_URL": self.url, "TYPE": "anthropic", "API_KEY": KEY}
        switches = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_MODEL": "claude-sonnet-4.5"}
        return switches | {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}

    def interactive(self):
        return [self.program, "--allow-tool=write", "--allow-tool=shell(sh)"]

    def headless(self, prompt):
        return [self.program, "--allow-all-tools", "-p", prompt]

    def create(self, name, line):
        return "create", {"path": str(self.workspace / name), "file_text": f"{line}\n"}

    def shell(self, command):
        """Its rules allow a program, whatever the arguments, so the script that has to ask runs under another."""
        return "bash", {"command": command.replace("sh ask.sh", "bash ask.sh"), "description": "Run it"}

    def subagent(self, task):
        return "task", {"description": "Help", "prompt": task, "agent_type": "general-purpose", "name": "helper"}


class OpenCode1(Client):
    harness = "opencode"
    mcp_tool = "diffwalker_list_recent_diffs"
    sees_its_stop = False
    ready = "Ask anything"
    asks = "Permission required"

    def configure(self):
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": KEY},
            "models": {"model": {"limit": {"context": 200_000, "output": 8000}}},
        }
        settings = {
            "model": "scripted/model",
            "provider": {"scripted": provider},
            "permission": {"bash": {"sh ask.sh": "ask"}},
            "autoupdate": False,
            "share": "disabled",
        }
        write_settings(self.home / ".config/opencode/opencode.json", settings)
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        # It asks npm for its plugin types before it loads any plugin, and would wait a minute for an answer.
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}

    def headless(self, prompt):
        return [self.program, "run", prompt]

    def create(self, name, line):
        return "write", {"filePath": str(self.workspace / name), "content": f"{line}\n"}

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def subagent(self, task):
        return "task", {"description": "Help", "prompt": task, "subagent_type": "general"}


class OpenCode2(OpenCode1):
    packages = "opencode2"
    mcp_tool = None

    def create(self, name, line):
        return "write", {"path": name, "content": f"{line}\n"}

    def shell(self, command):
        return "shell", {"command": command}

    def subagent(self, task):
        return "subagent", {"description": "Help", "prompt": task, "agent": "general"}


CLIENTS = {
    "claude": Claude,
    "codex": Codex,
    "codex-scripting": CodexScripting,
    "copilot": Copilot,
    "gemini": Gemini,
    "opencode1": OpenCode1,
    "opencode2": OpenCode2,
}
