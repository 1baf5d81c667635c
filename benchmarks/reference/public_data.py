"""Where the public data is kept. benchmarks/fetch.py puts it there."""

import os
from pathlib import Path

FOLDER = Path(os.environ.get("COHORTVEIL_DATA") or Path(__file__).resolve().parents[2] / "data").resolve()


class Absent(FileNotFoundError):
    pass


def locate(name: str) -> Path:
    """A file or folder of the public data."""
    if not (path := FOLDER / name).exists():
        raise Absent(f"{name} is not in {FOLDER}. See benchmarks/fetch.py, or name another folder in COHORTVEIL_DATA.")
    return path
