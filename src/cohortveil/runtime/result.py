"""What every command's result has. `to_dict` gives the object that `--json` prints."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar


class Result:
    display: ClassVar[Callable[["Result"], str | None]] = lambda result: None
    """How a notebook shows one. Pages lie above every result type, so the package's root sets it."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, in the order of the fields."""
        plain: dict[str, Any] = _plain(self)
        return plain

    def _repr_html_(self) -> str | None:
        return Result.display(self)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
