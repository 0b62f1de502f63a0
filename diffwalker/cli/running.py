"""The frame around a command that works on the session which is already there."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from diffwalker.cli.output import say
from diffwalker.config import load_settings
from diffwalker.session.books import Books, open_books
from diffwalker.session.locate import existing_site
from diffwalker.session.site import Site

Result = TypeVar("Result")


def on_site(work: Callable[[Site], Awaitable[Result]], room: str | None = None, store: Path | None = None) -> Result:
    async def run() -> Result:
        with closing(existing_site(load_settings(), room, store)) as site:
            site.tell = say
            return await work(site)

    return asyncio.run(run())


def on_books(work: Callable[[Site, Books], Awaitable[Result]]) -> Result:
    async def with_books(site: Site) -> Result:
        async with open_books(site) as books:
            return await work(site, books)

    return on_site(with_books)
