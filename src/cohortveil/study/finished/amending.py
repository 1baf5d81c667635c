"""Adds to the evidence of a finished release, which verifies before and after."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cohortveil.check.manifest import amended, changes, recorded_hashes
from cohortveil.core.attacks import ATTACK_REPORT, ATTACKS, Attacks
from cohortveil.core.errors import RuleNotMet
from cohortveil.core.files import replace_file
from cohortveil.core.layout import DATA, LOCK, MANIFEST, REPORT
from cohortveil.core.spec import Spec


@contextmanager
def editing(folder: Path) -> Iterator[None]:
    """One change of the evidence at a time."""
    from filelock import FileLock

    with FileLock(folder / LOCK):
        yield


def record_attacks(folder: Path, spec: Spec, found: Attacks) -> None:
    """Write the attacks' own files, and put their outcome in the report. Raises `OSError`, leaving all as it was."""
    from cohortveil.report.attacks import render
    from cohortveil.report.html import with_attacks

    files = {
        ATTACK_REPORT: render(spec, found).encode(),
        ATTACKS: json.dumps(found.to_dict(), indent=2, allow_nan=False).encode() + b"\n",
    }
    with editing(folder):
        hashes = recorded_hashes(folder) or {}
        # Otherwise the new manifest would vouch for an edit that was made while the attacks ran.
        if hashes.get(DATA) != found.sha256 or changes(folder, hashes):
            raise RuleNotMet("changed while it was being attacked.", where=str(folder), remedy="Run verify on it.")
        if REPORT in hashes:
            files[REPORT] = with_attacks((folder / REPORT).read_bytes().decode(), found).encode()
        _replace_all(folder, files | {MANIFEST: amended(folder, files)})


def _replace_all(folder: Path, files: Mapping[str, bytes]) -> None:
    earlier = {name: (folder / name).read_bytes() for name in files if (folder / name).is_file()}
    try:
        for name, content in files.items():
            replace_file(folder / name, content, 0o666)
    except BaseException:
        for name in files:
            with suppress(OSError):
                if name in earlier:
                    replace_file(folder / name, earlier[name], 0o666)
                else:
                    (folder / name).unlink()
        raise
