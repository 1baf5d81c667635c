"""Runs whole processes and records their wall time and peak memory."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    result: dict[str, Any]
    cpu_seconds: float = 0.0


def run(*command: str | Path) -> Run:
    """The command must print one JSON object."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()}")
    return Run(seconds, usage.ru_maxrss / 1024, json.loads(output), usage.ru_utime + usage.ru_stime)


def median(runs: list[Run]) -> Run:
    seconds, cpu = (statistics.median(each) for each in zip(*((r.seconds, r.cpu_seconds) for r in runs), strict=True))
    return Run(seconds, max(each.peak_mb for each in runs), runs[0].result, cpu)
