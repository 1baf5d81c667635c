"""The two kinds of frozen dataclass: results, which may be shown, and records, which may hold patients' cells."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Record:
    """It never prints its fields, and equals only itself."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, repr=False, eq=False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Result:
    """What a command returns, or a part of that. `to_dict` gives the object that `--json` prints."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True)

    display: ClassVar[Callable[["Result"], str | None]] = lambda result: None
    """How a notebook shows one. Pages lie above every result type, so the package's root sets it."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, in the order of the fields."""
        return _plain(self)

    def _repr_html_(self) -> str | None:
        return Result.display(self)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
