"""Adds to the evidence of a finished release, which verifies before, after and at every moment between."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cohortveil.check.manifest import amended, changes, edition, recorded_hashes
from cohortveil.core.attacks import ATTACK_REPORT, ATTACKS, Attacks
from cohortveil.core.errors import RuleNotMet
from cohortveil.core.files import stage_file, sync_folder, writing
from cohortveil.core.layout import MANIFEST, REPORT
from cohortveil.core.spec import Spec
from cohortveil.study.unfinished import amending

_TO_SEE_ATTACKS = "Free some space, or check its permissions. With --no-report, the results are shown and not saved."


@contextmanager
def editing(folder: Path, hashes: Mapping[str, str], remedy: str) -> Iterator[Path]:
    """Yields the resolved folder, locked, provided that it is still the release that had these hashes."""
    target = Path(os.path.realpath(folder))
    with writing(folder, remedy), amending(target):
        now = recorded_hashes(target) or {}
        # Otherwise the new evidence would vouch for another release, or for an edit.
        if edition(now) != edition(hashes) or changes(target, now):
            raise RuleNotMet(
                "was replaced or changed while this ran, so nothing was recorded in it.",
                where=str(folder),
                remedy="Run verify on it, and then this again.",
            )
        yield target


def commit(record: Path, content: bytes) -> None:
    """Replaces the one file that decides an edit. Call it within `editing`."""
    staged = stage_file(record, content, 0o666)
    sync_folder(record.parent)
    staged.replace(record)
    with suppress(OSError):  # The edit is made, so this is no failure.
        sync_folder(record.parent)


def require_writable(folder: Path) -> None:
    """Refuses, before any long work, a release that could not keep the attacks' results."""
    with writing(folder, _TO_SEE_ATTACKS), amending(Path(os.path.realpath(folder))):
        pass


def record_attacks(folder: Path, hashes: Mapping[str, str], spec: Spec, found: Attacks) -> None:
    """Write the attacks' own files, and put their outcome in the report."""
    from cohortveil.report.attacks import render
    from cohortveil.report.html import with_attacks

    files = {
        ATTACK_REPORT: render(spec, found).encode(),
        ATTACKS: json.dumps(found.to_dict(), indent=2, allow_nan=False).encode() + b"\n",
    }
    with editing(folder, hashes, _TO_SEE_ATTACKS) as target:
        if REPORT in hashes:
            files[REPORT] = with_attacks((target / REPORT).read_bytes().decode(), found).encode()
        for name, content in files.items():
            stage_file(target / name, content, 0o666)
        commit(target / MANIFEST, amended(target, files))
