"""What the TOML files that users write have in common."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import field_validator

from cohortveil.core.errors import BadInput
from cohortveil.core.files import read_utf8
from cohortveil.core.settings import Settings


class Versioned(Settings):
    """The only version that is read is the field's default."""

    version: int = 1

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != (known := cls.model_fields["version"].default):
            raise ValueError(f"this cohortveil reads version {known}; a later version needs a later cohortveil")
        return version


def read_toml(path: Path, private: bool = False) -> dict[str, Any]:
    """Of a `private` file, an error gives only the place: the library's own words may quote it."""
    try:
        return tomllib.loads(read_utf8(path))
    except tomllib.TOMLDecodeError as error:
        place = str(error).rpartition("(at ")[2].removesuffix(")")
        raise BadInput(
            "not valid TOML." if private else f"not valid TOML: {error}.",
            where=f"{path}, {place}" if private else str(path),
            remedy='Text needs straight quotes, as in name = "text".',
        ) from None
