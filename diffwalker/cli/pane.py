"""`walk`: putting a session and the screen together."""

import asyncio
import os
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from diffwalker.cli.output import say
from diffwalker.config import Settings, load_settings
from diffwalker.errors import WalkError
from diffwalker.review.keys import Keymap
from diffwalker.session.archive import open_archive
from diffwalker.session.live import LiveWorkspace
from diffwalker.session.locate import Launch, real_path
from diffwalker.session.start import start_session


def open_pane(launch: Launch, eager: bool = False, archive: Path | None = None) -> None:
    # Whatever can refuse comes before the session is started, since that may reset it.
    settings = load_settings()
    keymap = Keymap(settings.keys)
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise WalkError(
            "walk needs a terminal.",
            "Without one, run `diffwalker watch start --background` and then `diffwalker log --follow`.",
        )
    settings = replace(settings, follow_eager=settings.follow_eager or eager)
    asyncio.run(_review(real_path(archive), settings, keymap) if archive else _walk(launch, settings, keymap))


def _short(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)


async def _walk(launch: Launch, settings: Settings, keymap: Keymap) -> None:
    from diffwalker.tui.app import App
    from diffwalker.tui.views.bars import Surroundings

    news: list[str] = []

    def tell(text: str) -> None:
        say(text)  # It stays in the shell's scrollback, and is repeated on the screen that covers that.
        news.extend([text] * (not text.endswith(("%", "…"))))

    with closing(launch.handle(settings)) as handle:
        with handle.events.notices_to(tell):
            started = await start_session(handle, launch.options)
        session = LiveWorkspace(handle, started, headless=False)
        around = Surroundings(
            _short(handle.workspace), attached=started.role == "reader", polls_by_choice=settings.poll
        )
        app = App(settings, keymap, around, session)
        try:
            await app.run_live(news)
        finally:
            _say_if_heard(*app.parting_words)
        if (stop := session.last_stop) and stop.error and not app.was_quit:
            raise stop.error
        if handle.writer_status().alive:
            _say_if_heard("Recording goes on elsewhere; `walk` attaches to it again.")
        else:
            _say_if_heard(f"The session is kept: `{handle.resume_command()}` reopens it, and plain `walk` clears it.")


async def _review(archive: Path, settings: Settings, keymap: Keymap) -> None:
    from diffwalker.tui.app import App
    from diffwalker.tui.views.bars import Surroundings

    async with open_archive(archive, settings) as books:
        status = await books.status()
        around = Surroundings(f"{archive.name}: {status.workspace}", status.context)
        await App(settings, keymap, around, None).run_archive(books)


def _say_if_heard(*lines: str) -> None:
    with suppress(OSError):  # The terminal may have closed.
        for line in lines:
            say(line)
