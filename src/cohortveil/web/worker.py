"""Runs work in a process of its own, since only a process can be stopped in the middle of a kernel."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Any

from cohortveil.runtime import CohortveilError
from cohortveil.runtime.progress import Listener

_LONGEST_ANSWER = 2**28


class Worker:
    """It stays alive between orders, with its libraries loaded and the preview's table read."""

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
        assert process.stdin and process.stdout
        try:
            process.stdin.write(json.dumps(order).encode() + b"\n")
            while "progress" in (answer := json.loads(await process.stdout.readline())):
                hear(*answer["progress"])
        except asyncio.CancelledError:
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
            raise CohortveilError(answer["problem"])
        return answer["result"]
