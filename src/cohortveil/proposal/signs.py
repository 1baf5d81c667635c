"""What a column's name, labels and cells show."""

import re
from functools import cached_property
from typing import Any

import polars as pl

from cohortveil.cohort import Variable
from cohortveil.cohort.numbers import parse_any_mark
from cohortveil.proposal.results import ProposedColumn
from cohortveil.runtime import Record
from cohortveil.text.glossary import list_cells
from cohortveil.text.notation import NUMBER_BLANKS
from cohortveil.vocabulary.direct import direct_identifier
from cohortveil.vocabulary.systems import are_clinical_codes
from cohortveil.vocabulary.topics import is_about, list_names, without

_MOST = 0.8


class Profile(Record):
    cells: pl.Series
    """Trimmed, and null where they look blank."""
    variable: Variable | None

    @classmethod
    def of(cls, cells: pl.Series, variable: Variable | None) -> "Profile":
        cells = cells.str.strip_chars()
        return cls(cells.set(cells.str.to_lowercase().is_in(NUMBER_BLANKS), None), variable)

    @cached_property
    def filled(self) -> pl.Series:
        return self.cells.drop_nulls()

    @cached_property
    def values(self) -> pl.Series:
        return self.filled.unique()

    @cached_property
    def identifies(self) -> str | None:
        return direct_identifier(self.cells.fill_null(""), self.variable)

    @cached_property
    def numbers(self) -> pl.Series | None:
        """The distinct numbers, if all the cells are numbers."""
        return parse_any_mark(self.values)

    @cached_property
    def whole(self) -> bool:
        return self.numbers is not None and bool((self.numbers == self.numbers.round()).all())

    @cached_property
    def coded(self) -> bool:
        """Whether it holds the codes of a clinical vocabulary."""
        return are_clinical_codes(self.values, self.names)

    @cached_property
    def names(self) -> list[str]:
        """Its name and its label, in English."""
        return list_names(self.cells.name, self.variable)

    @cached_property
    def labels(self) -> pl.Series:
        """The filled cells, or what their codes stand for, in small letters."""
        meanings = dict(self.variable.value_labels) if self.variable else {}
        return (self.filled.replace(meanings) if meanings else self.filled).str.to_lowercase()

    def named(self, pattern: str) -> bool:
        return any(re.search(rf"\b({pattern})\b", words) for words in self.names)

    def about(self, *topics: str) -> bool:
        return any(is_about(words, *topics) for words in self.names)

    def names_one(self, *topics: str) -> bool:
        """Whether it says which of them, as `doctor` and `household_id` do, and `household_size` does not."""
        heads = (re.sub(r" name$", "", without(words, "numbering")).split()[-1:] for words in self.names)
        return any(is_about(word, *topics) for head in heads for word in head)

    def says(self, *kinds: str, share: float = _MOST) -> bool:
        """Whether most cells are among the glossary's of these kinds."""
        known = [text for kind in kinds for text in list_cells(kind)]
        return self.labels.str.strip_suffix(".").is_in(known).sum() > share * len(self.filled)

    def mostly(self, pattern: str, share: float = _MOST) -> bool:
        return self.filled.str.contains(pattern).sum() > share * len(self.filled)

    def given(self, role: str, reason: str, **settings: Any) -> ProposedColumn:
        return ProposedColumn(self.cells.name, role, reason, settings=settings)

    def undecided(self, reason: str, **settings: Any) -> ProposedColumn:
        return ProposedColumn(self.cells.name, "identifier", reason, undecided=True, settings=settings)
