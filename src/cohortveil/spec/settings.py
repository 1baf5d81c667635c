"""Checked, frozen settings, and the errors for those that do not check."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from cohortveil.runtime import BadInput, suggest
from cohortveil.storage.files import read_utf8

BACKSLASHES = (
    "In double quotes, a backslash changes the letter after it. "
    "Write a path with forward slashes, or in single quotes, as in 'C:\\data\\visits.csv'."
)


class Settings(BaseModel):
    """One table of a spec. A key that it does not know is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    def replace(self, **changes: Any) -> Self:
        """A copy with these values, which are not checked."""
        return self.model_copy(update=changes)


S = TypeVar("S", bound=Settings)


def validate(model: type[S], values: Mapping[str, Any], origin: str, within: tuple[str, ...] = ()) -> S:
    """Build `model`, or raise `BadInput` that names the key. `within` is the path of the table that holds it."""
    try:
        return model.model_validate(values)
    except ValidationError as errors:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        error = min(errors.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    where = f"{origin}, {'.'.join([*within, *path])}".removesuffix(", ")
    if error["type"] == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        remedy = suggest(path[-1], known) or f"The keys here are {', '.join(known)}."
        raise BadInput("unknown key.", where=where, remedy=remedy)
    if error["type"] == "missing":
        raise BadInput("is missing.", where=where, remedy="Add it to the spec.")
    problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("a valid tuple", "a list")
    raise BadInput(f"{problem}.", where=where, remedy="Correct it in the spec.")


def _keys_at(model: type[Settings], path: list[str]) -> list[str]:
    for part in path:
        if field := model.model_fields.get(part):  # Otherwise the part is a column's name.
            kinds = (field.annotation, *get_args(field.annotation))
            model = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Settings)), model)
    return [field.alias or name for name, field in model.model_fields.items()]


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
    text = read_utf8(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = str(error).rpartition("(at ")[2].removesuffix(")")
        line = re.match(r"line (\d+)", place)
        slashed = line and "\\" in text.split("\n")[int(line[1]) - 1]
        raise BadInput(
            "not valid TOML." if private else f"not valid TOML: {error}.",
            where=f"{path}, {place}" if private else str(path),
            remedy=BACKSLASHES if slashed else 'Text needs straight quotes, as in name = "text".',
        ) from None
