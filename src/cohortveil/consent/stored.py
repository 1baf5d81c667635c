"""Versioned TOML files other than the spec."""

from pathlib import Path
from typing import Self

import tomlkit

from cohortveil.runtime import BadInput
from cohortveil.spec import validate
from cohortveil.spec.settings import Versioned, read_toml


class Stored(Versioned):
    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return validate(cls, read_toml(path, private=True), str(path))
        except BadInput as error:
            error.remedy = error.remedy.replace("the spec", "the file")
            raise

    def to_toml(self) -> str:

        return tomlkit.dumps({"version": self.version, **self.model_dump(exclude_defaults=True)})
