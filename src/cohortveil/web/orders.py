"""What the worker is told. It runs in the data's folder, so that messages name files by their own names."""

import tomllib
from collections.abc import Callable
from functools import cached_property

from cohortveil.runtime import Record
from cohortveil.spec.spec import Spec
from cohortveil.web.project import Json


class Order(Record):
    data: str
    toml: str
    """The spec as it was when the work began."""
    out: str
    """Where the work may write a folder."""
    release: str | None
    """The one to work on."""
    after: str | None
    asked: Json
    """What the page sent. `files` are the names of those that it uploaded."""
    tell: Callable[[Json], None]
    """Shows figures that are ready before the rest."""

    @cached_property
    def spec(self) -> Spec:
        return Spec.from_dict(tomllib.loads(self.toml))
