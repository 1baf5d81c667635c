"""evidence/manifest.json: the hash of every file of a release, and the versions that made it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cohortveil.folder.layout import ATTACK_REPORT, ATTACKS, FOLDER_VERSION, LOCK, MANIFEST, REPORT
from cohortveil.folder.signatures import SIGN_OFFS
from cohortveil.runtime import BadInput
from cohortveil.runtime.system import is_litter
from cohortveil.storage import blocks
from cohortveil.storage.files import read_blocks, read_bytes, staged_path

_AMENDED = (ATTACK_REPORT, ATTACKS, REPORT)
_STAGED = [staged_path(Path(name)).as_posix() for name in (*_AMENDED, MANIFEST, SIGN_OFFS)]


def files_in(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not (path.is_dir() or is_litter(path)))
    return sorted({path.relative_to(folder).as_posix() for path in found} - {LOCK, *_STAGED})


def sha256(path: Path) -> str:
    return blocks.sha256(read_blocks(path))


def make_manifest(hashes: Mapping[str, str], facts: Mapping[str, Any]) -> bytes:
    return _dump({"version": FOLDER_VERSION, **facts, "files": hashes})


def hashes_under(folder: Path, *starts: str) -> dict[str, str]:
    return {name: sha256(folder / name) for name in files_in(folder) if name.startswith(starts)}


def amend(folder: Path, files: Mapping[str, bytes]) -> bytes:
    """The folder's manifest once these files are written too. Every other hash stays as it was recorded."""
    manifest = json.loads(read_bytes(folder / MANIFEST))
    manifest["files"] |= {name: blocks.sha256(content) for name, content in files.items()}
    return _dump(manifest)


def _dump(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, indent=2).encode() + b"\n"


def read_hashes(folder: Path, name: str = MANIFEST) -> dict[str, str] | None:
    """None if the manifest is missing or damaged."""
    try:
        manifest = json.loads((folder / name).read_bytes())
        version, hashes = manifest["version"], dict(manifest["files"])
        inside = all(re.fullmatch(r"\w[\w./-]*", file) and ".." not in file for file in hashes)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if isinstance(version, int) and version > FOLDER_VERSION:
        raise BadInput("a later cohortveil made this release.", where=str(folder), remedy="Upgrade cohortveil.")
    return hashes if inside and version == FOLDER_VERSION else None


def edition(hashes: Mapping[str, str]) -> dict[str, str]:
    """The hashes that tell one release from another, whatever was added to its evidence since."""
    return {name: recorded for name, recorded in hashes.items() if name not in _AMENDED}


def staged_evidence(folder: Path) -> list[Path]:
    return [folder / name for name in _STAGED if (folder / name).is_file()]


def list_waiting(folder: Path, hashes: Mapping[str, str]) -> list[str]:
    """Evidence that is staged as the manifest records it, and has yet to take its place."""
    found = []
    for name in _AMENDED:
        with suppress(BadInput):
            found += [name] if sha256(staged_path(folder / name)) == hashes.get(name) else []
    return found


def holds_only_our_files(folder: Path, manifest: str) -> bool:
    """Whether removing the folder loses nothing but what cohortveil wrote, as it wrote it."""
    hashes = read_hashes(folder, manifest) or {}
    others = set(files_in(folder)) - {manifest, *list_waiting(folder, hashes)}
    return folder.is_dir() and all(name in hashes and sha256(folder / name) == hashes[name] for name in others)


def list_changes(folder: Path, hashes: Mapping[str, str]) -> list[str]:
    """Files that changed or went, and any that joined share/. private/ may have been put away as a whole."""
    problems, staged = [], list_waiting(folder, hashes)
    for name, recorded in hashes.items():
        if name in staged:
            continue
        if (folder / name).is_file():
            problems += [f"{name} has changed since the release."] if sha256(folder / name) != recorded else []
        elif not name.startswith("private/") or (folder / "private").exists():
            problems.append(f"{name} is missing.")
    strays = [name for name in files_in(folder) if name.startswith("share/") and name not in hashes]
    return problems + [f"{name} was added after the release, and was never checked." for name in strays]
