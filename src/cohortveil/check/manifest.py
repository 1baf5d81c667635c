"""evidence/manifest.json: the hash of every file of a release, and the versions that made it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cohortveil.core import blocks
from cohortveil.core.errors import BadInput
from cohortveil.core.files import DESKTOP_LITTER, read_blocks, read_bytes
from cohortveil.core.layout import FOLDER_VERSION, LOCK, MANIFEST


def files_in(folder: Path) -> list[str]:
    found = (
        path for path in folder.rglob("*") if path.is_symlink() or not (path.is_dir() or path.name in DESKTOP_LITTER)
    )
    return sorted({path.relative_to(folder).as_posix() for path in found} - {LOCK})


def sha256(path: Path) -> str:
    return blocks.sha256(read_blocks(path))


def make_manifest(folder: Path, facts: Mapping[str, Any]) -> bytes:
    return _dumped({"version": FOLDER_VERSION, **facts, "files": hashes_under(folder, "")})


def hashes_under(folder: Path, *starts: str) -> dict[str, str]:
    return {name: sha256(folder / name) for name in files_in(folder) if name.startswith(starts)}


def amended(folder: Path, files: Mapping[str, bytes]) -> bytes:
    """The folder's manifest once these files are written too. Every other hash stays as it was recorded."""
    manifest = json.loads(read_bytes(folder / MANIFEST))
    manifest["files"] |= {name: blocks.sha256(content) for name, content in files.items()}
    return _dumped(manifest)


def _dumped(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, indent=2).encode() + b"\n"


def recorded_hashes(folder: Path, name: str = MANIFEST) -> dict[str, str] | None:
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


def holds_only_our_files(folder: Path, manifest: str) -> bool:
    """Whether removing the folder loses nothing but what cohortveil wrote, as it wrote it."""
    hashes = recorded_hashes(folder, manifest) or {}
    others = (name for name in files_in(folder) if name != manifest)
    return folder.is_dir() and all(name in hashes and sha256(folder / name) == hashes[name] for name in others)


def changes(folder: Path, hashes: Mapping[str, str]) -> list[str]:
    """Files that changed or went, and any that joined share/. private/ may have been put away as a whole."""
    problems = []
    for name, recorded in hashes.items():
        if (folder / name).is_file():
            problems += [f"{name} has changed since the release."] if sha256(folder / name) != recorded else []
        elif not name.startswith("private/") or (folder / "private").exists():
            problems.append(f"{name} is missing.")
    strays = [name for name in files_in(folder) if name.startswith("share/") and name not in hashes]
    return problems + [f"{name} was added after the release, and was never checked." for name in strays]
