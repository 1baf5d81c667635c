"""The tables of an extract, by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cohortveil.runtime import BadInput, Record, quoted, suggest


class Reference(NamedTuple):
    """A foreign key."""

    table: str
    column: str
    parent: str
    parent_column: str


class Extract(Record):
    name: str
    """For messages. It holds no password."""
    _tables: Mapping[str, Any]
    references: tuple[Reference, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._tables)

    def has(self, name: str) -> bool:
        return bool(self._match(name))

    def locate(self, name: str) -> Any:
        """What `read_patients` takes, for as long as the extract is open. Letter case matters only in a tie."""
        if len(found := self._match(name)) == 1:
            return self._tables[found[0]]
        if found:
            raise BadInput(
                f'"{name}" could be any of {quoted(found)}.', where=self.name, remedy="Spell it as one of those."
            )
        raise BadInput(
            f'has no table "{name}"; it has {quoted(self.names) or "none"}.',
            where=self.name,
            remedy=suggest(name, self.names) or "Correct the table's name in the spec, or give the whole extract.",
        )

    def locate_only(self) -> Any:
        if len(self.names) != 1:
            raise BadInput(
                f"holds the tables {quoted(self.names)}." if self.names else "holds no table.",
                where=self.name,
                remedy='Give one table; or say which is the patients\', with table = "NAME" at the top of the spec.',
            )
        return self.locate(self.names[0])

    def _match(self, name: str) -> list[str]:
        return [name] if name in self._tables else [own for own in self._tables if own.casefold() == name.casefold()]
