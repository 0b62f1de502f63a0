"""Being the writer: running the watcher, keeping the lease fresh, and answering requests."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.config import load_settings
from diffwalker.context.tracker import ContextTracker
from diffwalker.database import Pulse
from diffwalker.errors import WalkError
from diffwalker.model import Health
from diffwalker.session.failures import EXPECTED, explained
from diffwalker.session.opening import StartOptions, prepare_store
from diffwalker.session.site import Site
from diffwalker.store import directory
from diffwalker.store.layout import workspace_key
from diffwalker.store.registry import Request, StopReason, registry_path
from diffwalker.watcher.ledger import WorkspaceGoneError
from diffwalker.watcher.watcher import Watcher

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_HEARTBEAT_SECONDS = 5.0


class Stop(NamedTuple):
    reason: StopReason
    error: WalkError | None = None

    @property
    def detail(self) -> str | None:
        return str(self.error) if self.error else None


class Writer:
    """A `headless` writer has nobody looking at it, so it also stops when its room is gone or idle."""

    def __init__(self, site: Site, holder_id: str, headless: bool, on_change: Callable[[], None]) -> None:
        self._site = site
        self._holder_id = holder_id
        self._headless = headless
        self._on_change = on_change
        self._stirred = asyncio.Event()
        self._stop: Stop | None = None
        self._last_edit_at = time.time()
        self._published: tuple[Health, str] | None = None
        self._beat_at = 0.0
        self.ready = asyncio.Event()  # The baseline is captured, or a resumed session has caught up.

    def stop(self, reason: StopReason) -> None:
        self._stop = Stop(reason)
        self._stirred.set()

    async def run(self) -> Stop:
        """Record until told to stop, or unable to go on. The lease is given up either way."""
        site = self._site
        try:
            try:
                while isinstance(ending := await self._watch(), Request):
                    await self._start_over(ending)
            except (*EXPECTED, ExceptionGroup) as failure:
                if (error := explained(failure)) is None:
                    raise
                log.error("Recording stopped: %s", error)
                ending = Stop("workspace gone" if isinstance(error, WorkspaceGoneError) else "failed", error)
            with suppress(*EXPECTED):  # On a full disk even this fails, and others take us for killed.
                await asyncio.to_thread(site.registry.end_lease, site.workspace, ending.reason, ending.detail)
            return ending
        finally:
            site.lease.release()

    async def _watch(self) -> Stop | Request:
        site = self._site
        async with (
            Watcher.open(
                site.workspace, site.store, site.settings, site.link, site.registry.own_paths, self._wrote
            ) as watcher,
            asyncio.TaskGroup() as group,
        ):
            tasks = [
                group.create_task(watcher.run(self._stirred.set)),
                group.create_task(ContextTracker(site.registry, site.workspace, site.settings).run()),
                group.create_task(self._remove_old_stores()),
            ]
            ending = await self._attend(watcher)
            await watcher.catch_up()
            for task in tasks:
                task.cancel()
        return ending

    def _wrote(self) -> None:
        self._last_edit_at = time.time()
        self._on_change()

    async def _attend(self, watcher: Watcher) -> Stop | Request:
        registry = self._site.registry
        with closing(Pulse(registry_path())) as pulse:
            while not (stop := self._stop or self._lapse()):
                self._stirred.clear()
                await watcher.tick()
                await self._publish(watcher.health)
                if watcher.is_ready and not self.ready.is_set():
                    self.ready.set()
                    pulse.close()  # Look again at requests that had to wait for this.
                if pulse.changed():
                    for request in await asyncio.to_thread(registry.requests, self._holder_id):
                        if ending := await self._serve(request, watcher):
                            return ending
                with suppress(TimeoutError):
                    async with asyncio.timeout(_TICK_SECONDS):
                        await self._stirred.wait()
        return stop

    def _lapse(self) -> Stop | None:
        site = self._site
        if not self._headless:
            return None
        if site.link.named_missing:
            return Stop("room gone")
        active_at = max(self._last_edit_at, site.link.last_active_at() or 0)
        idle = time.time() - active_at > site.settings.idle_watcher_grace_ms / 1000
        return Stop("idle") if idle and self.ready.is_set() else None

    async def _publish(self, health: Health) -> None:
        site = self._site
        news = (health, site.link.sample().room_id)
        if news != self._published or abs(time.time() - self._beat_at) > _HEARTBEAT_SECONDS:
            await asyncio.to_thread(site.registry.beat, site.workspace, self._holder_id, *news)
            if news != self._published:
                self._on_change()
            self._published, self._beat_at = news, time.time()

    async def _serve(self, request: Request, watcher: Watcher) -> Stop | Request | None:
        if request.action == "stop" or (request.action == "restart" and self._headless):
            return Stop("stopped")  # A headless writer is restarted as a new process, by whoever asked.
        if request.action in ("restart", "reset"):
            return request
        if request.action == "gc" and watcher.is_ready:
            files, size = await watcher.collect_garbage()
            await self._answer(request, {"blobs": files, "bytes": size})
        elif request.action == "sync" and watcher.is_ready:
            await watcher.catch_up(patiently=True)
            await self._answer(request, {})
        return None

    async def _answer(self, request: Request, answer: dict[str, Any]) -> None:
        await asyncio.to_thread(self._site.registry.answer, request.id, answer)

    async def _start_over(self, request: Request) -> None:
        """Whatever is refused leaves the session as it was, and recording resumes."""
        site = self._site
        news: list[str] = []
        answer: dict[str, Any] = {"news": news}
        tell, site.tell = site.tell, news.append
        try:
            site.settings = load_settings()
            if request.action == "reset":
                archive = request.arguments.get("archive")
                options = StartOptions(False, archive and Path(archive), request.arguments.get("force", False))
                async with site.gate():
                    await prepare_store(site, options, self._holder_id)
        except WalkError as error:
            answer["refusal"] = [error.cause, error.remedy]
        finally:
            site.tell = tell
        self.ready.clear()
        await self._publish(Health())
        await self._answer(request, answer)
        for line in news:
            tell(line)

    async def _remove_old_stores(self) -> None:
        await self.ready.wait()  # The baseline needs the disk more.
        for retired in directory.retired_stores(self._site.store.path.parent, workspace_key(self._site.workspace)):
            for part in await asyncio.to_thread(directory.removal_steps, retired):
                await asyncio.to_thread(directory.remove, part)
