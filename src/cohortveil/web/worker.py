"""Runs work in a process of its own, since only a process can be stopped in the middle of a kernel."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cohortveil.runtime import CohortveilError

Listener = Callable[[dict[str, Any]], None]

_LONGEST_ANSWER = 2**28
_GRACE = 2.0
"""Seconds in which cancelled work may reach its next stage and stop, which saves starting the process again."""


class Worker:
    """It stays alive between orders, with its libraries loaded."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._process: Process | None = None

    async def start(self) -> Process:
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "cohortveil.web.child", self._workspace),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,  # The libraries' warnings can quote values.
                env=os.environ | {"TMPDIR": str(self._workspace)},
                start_new_session=True,
                limit=_LONGEST_ANSWER,
            )
        return self._process

    async def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def run(self, order: dict[str, Any], hear: Listener) -> dict[str, Any]:
        """The order's result. Raises `CohortveilError`. If this is cancelled, so is the work."""
        process = await self.start()
        assert process.stdin
        try:
            process.stdin.write(json.dumps(order).encode() + b"\n")
            answer = await _read_answer(process, hear)
        except asyncio.CancelledError:
            process.stdin.write(b"\n")
            try:
                await asyncio.wait_for(_read_answer(process, hear), _GRACE)
            except (TimeoutError, ValueError):
                await self.stop()
                await self.start()
            raise
        except ValueError:
            await self.stop()
            raise CohortveilError(
                "The work stopped without an answer. The computer may have run out of memory.",
                remedy="Close other programs and try again.",
            ) from None
        if "problem" in answer:
            raise CohortveilError(answer["problem"], where=answer["where"], remedy=answer["remedy"])
        return answer["result"]


async def _read_answer(process: Process, hear: Listener) -> dict[str, Any]:
    assert process.stdout
    while "news" in (answer := json.loads(await process.stdout.readline())):
        hear(answer["news"])
    return answer
