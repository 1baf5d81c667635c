"""Runs work in a process of its own, since only a process can be stopped in the middle of a kernel."""

import asyncio
import json
import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cohortveil.runtime import CohortveilError
from cohortveil.web import child

Message = dict[str, Any]
Listener = Callable[[Message], None]

_GRACE = 2.0
"""Seconds in which cancelled work may reach its next stage and stop, which saves starting the process again."""


class _Process:
    def __init__(self, workspace: Path) -> None:
        context = multiprocessing.get_context("spawn")
        (orders, self._orders), (self._answers, answers) = context.Pipe(False), context.Pipe(False)
        self._heard = asyncio.Queue[Message | None]()
        os.environ["PYTHONSAFEPATH"] = "1"  # Or else it would import from the folder that it starts in.
        self.process = context.Process(target=child.main, args=(workspace, orders, answers))
        self.process.start()
        orders.close()
        answers.close()
        threading.Thread(target=self._listen, args=(asyncio.get_running_loop(),), daemon=True).start()

    def send(self, message: bytes) -> None:
        with suppress(OSError):  # If it has died, the lack of an answer says so.
            self._orders.send_bytes(message)

    async def answer(self, hear: Listener) -> Message:
        """Raises `EOFError` if the process has ended."""
        while (message := await self._heard.get()) and "news" in message:
            hear(message["news"])
        if not message:
            raise EOFError
        return message

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(EOFError, OSError), self._answers:
                while True:
                    loop.call_soon_threadsafe(self._heard.put_nowait, json.loads(self._answers.recv_bytes()))
            loop.call_soon_threadsafe(self._heard.put_nowait, None)


class Worker:
    """It stays alive between orders, with its libraries loaded."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._running: _Process | None = None

    def start(self) -> _Process:
        if self._running is None or not self._running.process.is_alive():
            self._running = _Process(self._workspace)
        return self._running

    async def stop(self) -> None:
        if running := self._running:
            self._running = None
            running.process.kill()
            await asyncio.to_thread(running.process.join)

    async def run(self, order: Message, hear: Listener) -> Message:
        """The order's result. Raises `CohortveilError`. If this is cancelled, so is the work."""
        running = self.start()
        try:
            running.send(json.dumps(order).encode())
            answer = await running.answer(hear)
        except asyncio.CancelledError:
            running.send(child.STOP)
            try:
                await asyncio.wait_for(running.answer(hear), _GRACE)
            except (TimeoutError, EOFError):
                await self.stop()
                self.start()
            raise
        except EOFError:
            await self.stop()
            raise CohortveilError(
                "The work stopped without an answer. The computer may have run out of memory.",
                remedy="Close other programs and try again.",
            ) from None
        if "problem" in answer:
            raise CohortveilError(answer["problem"], where=answer["where"], remedy=answer["remedy"])
        return answer["result"]
