"""Single files that hold patients' data: for their owner alone, whole or not at all, and never in place of another."""

from collections.abc import Mapping
from pathlib import Path

from cohortveil.core.errors import BadInput
from cohortveil.core.files import new_file, writing
from cohortveil.core.layout import MANIFEST


def write_new(files: Mapping[Path, str]) -> None:
    written = []
    for path in files:
        if any(up.name in ("share", "evidence") and (up.parent / MANIFEST).exists() for up in path.resolve().parents):
            raise BadInput("would be passed on with a release.", where=str(path), remedy="Write it somewhere else.")
    try:
        for path, text in files.items():
            with writing(path, "Choose another name."):
                path.parent.mkdir(parents=True, exist_ok=True)
                with new_file(path, 0o600) as stream:
                    written.append(path)
                    stream.write(text.encode())
    except BaseException:
        for path in written:
            path.unlink()
        raise
