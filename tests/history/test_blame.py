"""Blame as an operation: prompts, guesses, parts of a file, and notebooks."""

import asyncio
import json

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Attribution
from diffwalker.operations.blame import blame_file, origins_in
from tests.history.recorded import Recorded
from tests.undo.story import KeptStory, by, numbered


def ask(recorded, question):
    async def opened():
        async with recorded.open() as session:
            return await question(session)

    return asyncio.run(opened())


def test_a_part_of_a_file_comes_with_its_whole_prompts(tmp_path):
    recorded = Recorded(tmp_path / "store", KeptStory(a=numbered(30), b="b\n"), {1: "Prompt 1\nand its second line"})
    recorded.story.write("a", numbered(30, _22="new"), by=by("claude:1", 1))
    part = ask(recorded, lambda session: blame_file(session, "a", 20, 25))
    assert [(row["line"], row["seq"]) for row in part.records()] == [(n, 1 if n == 22 else None) for n in range(20, 26)]
    assert part.records()[2]["prompt"] == "Prompt 1\nand its second line"
    assert part.message.endswith("Turn 1 · by claude\n  > Prompt 1\n  > and its second line")
    assert "second line" not in ask(recorded, lambda session: blame_file(session, "a")).message
    assert ask(recorded, lambda session: blame_file(session, "b", 1, 9)).message == "before this session  1 │ b"
    with pytest.raises(WalkError, match="a has 30 lines, so there is no line 31"):
        ask(recorded, lambda session: blame_file(session, "a", 31))


def test_a_line_found_after_a_gap_is_a_guess_with_no_prompt(tmp_path):
    recorded = Recorded(tmp_path / "store", KeptStory())
    turns = tuple(by("claude:1", number).turn for number in (1, 2))
    recorded.story.write("a", "new\n", by=Attribution("inferred", "claude:1", possible_turns=turns))
    blame = ask(recorded, lambda session: blame_file(session, "a"))
    (row,) = blame.records()
    assert (row["guess"], row["turn"], row["possible_turns"], row["prompt"]) == (True, None, [1, 2], None)
    assert "probably claude, turn 1 or 2" in blame.message


@pytest.mark.parametrize("old_indent", [None, 1, 2])
@pytest.mark.parametrize("as_one_string", [False, True])
def test_only_the_edited_lines_of_a_notebook_are_the_agents(tmp_path, old_indent, as_one_string):
    def notebook(indent, *sources):
        cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": source} for source in sources]
        return json.dumps({"cells": cells, "nbformat": 4}, indent=indent)

    first, edited = ["import os\n", "a = 1"], ["b = 2\n", "c = 3"]
    recorded = Recorded(tmp_path / "store", KeptStory(**{"n.ipynb": notebook(old_indent, first, ["b = 2"])}))
    new = notebook(old_indent and 1, first, "".join(edited) if as_one_string else edited)
    change = recorded.story.write("n.ipynb", new, by=by("claude:1", 1))
    lines = ask(recorded, lambda session: blame_file(session, "n.ipynb")).lines
    (own,) = [line.text for line in lines if line.origin and not line.text.strip().startswith(('"source": [', "]"))]
    assert "c = 3" in own and "b = 2" not in own
    origins = ask(recorded, lambda session: origins_in(session, Delta.of(change)))
    assert [origin and origin.seq for origin in origins["after"]] == [None] * 5 + [1]
    assert origins["before"] == [None] * 5
