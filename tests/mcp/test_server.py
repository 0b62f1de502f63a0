"""The real `diffwalker mcp`, called by the SDK's own client."""

import sys

from tests.agents.players import Agent
from tests.support.mcp import talk


def test_an_agent_reads_the_journal_and_exchanges_notes(repo):
    claude = Agent("claude", repo)

    async def conversation(call, client):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["list_recent_diffs", "show_change", "blame", "read_notes", "reply", "explain_line"]
        assert "has no session" in await call("list_recent_diffs")
        repo.watch(quiet_window_ms=20)
        claude.send("UserPromptSubmit", prompt="Shout")
        claude.writes("a.py", "one\nTWO\nthree\n")
        repo.edit("long.txt", "".join(f"line {number}\n" for number in range(5000)))
        status = repo.git("--no-optional-locks", "status", "--porcelain")

        newest = await call("list_recent_diffs", limit=1)
        older = await call("list_recent_diffs", before=newest["next_before"])
        assert [each["path"] for each in newest["changes"] + older["changes"]] == ["long.txt", "a.py"]
        assert (older["changes"][0]["prompt"], older["next_before"]) == ("Shout", None)

        pages = [await call("show_change", seq=2)]
        while pages[-1]["next_offset"]:
            pages.append(await call("show_change", seq=2, offset=pages[-1]["next_offset"]))
        assert len(pages) > 2 and "".join(page["patch"] for page in pages) == repo.run("show", 2).out

        blamed = await call("blame", path=str(repo.path / "a.py"), limit=2)
        assert [line.get("agent") for line in blamed["lines"]] == [None, claude.id] and blamed["next_line"] == 3
        assert "no change 99" in await call("show_change", seq=99)
        assert "no file ../home/x" in await call("blame", path="../home/x")
        assert "limit" in await call("list_recent_diffs", limit=10**6)

        (note,) = repo.json("annotate", 1, "--lines", "2", "-m", "Why so loud?")
        notes = await call("read_notes")
        assert "Why so loud?" in notes["unread"][0] and (await call("read_notes"))["unread"] == []
        assert (await call("reply", note_id=notes["threads"][0]["id"], text="You asked."))["author"] == claude.id
        assert (await call("explain_line", path="a.py", line=2, text="On purpose."))["place"] == "a.py:2"
        assert "no file c.py" in await call("explain_line", path="c.py", line=1, text="No.")

        first, second = repo.json("annotations")
        assert (first["id"], first["status"], first["replies"][0]["body"]) == (note["id"], "read", "You asked.")
        assert (second["author"], second["body"]) == (claude.id, "On purpose.")
        assert claude.send("Stop") == {} and repo.git("--no-optional-locks", "status", "--porcelain") == status

    talk(repo, conversation)


def test_without_the_extra_the_message_says_how_to_get_it(folder):
    script = "import sys; sys.modules['mcp'] = None; from diffwalker.cli.entry import diffwalker; diffwalker()"

    assert "diffwalker[mcp]" in folder.run("-c", script, "mcp", program=sys.executable, expect=1).err
