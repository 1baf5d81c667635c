"""The public tables of a geographic attack, and the TOML file that names them: a stored format, version 1."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cohortveil.cohort import Floats
from cohortveil.runtime import BadInput, Record
from cohortveil.sources.figures import read_figures, require_columns
from cohortveil.sources.formats import read_text
from cohortveil.spec import Input, Name, Settings, validate
from cohortveil.spec.fields import Texts
from cohortveil.spec.settings import read_toml


class CohortColumns(Settings):
    """Columns of the patients' table."""

    group: Name
    """The original's column of groups, such as race."""
    facility: Name | None = None
    area: Name | None = None
    """The truth, by which rankings are scored."""
    outcome: Name | None = None
    positive: Texts = ()
    subgroup: Name | None = None
    """By default one is proposed."""
    labels: dict[Name, Name] = Field(default_factory=dict)
    """The public tables' name for each group, where it differs."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if bool(self.outcome) != bool(self.positive):
            raise ValueError("outcome and positive go together")
        if self.area and not self.facility:
            raise ValueError("area needs facility")
        return self


class PublicTable(Settings):
    table: str
    """Relative to this file."""
    value: Name
    """Its column of people or of rates."""
    area: Name = "county"
    group: Name | None = None
    where: dict[Name, Texts] = Field(default_factory=dict)
    """The rows that count, as in `{ state = "MA" }`."""


class GeographySpec(Settings):
    version: Literal[1] = 1
    cohort: CohortColumns
    population: PublicTable
    """One row for each area and group."""
    disease: PublicTable | None = None
    """A rate for each area, and for each group if one is named."""


class Public(Record):
    cohort: CohortColumns
    origin: str
    areas: list[str]
    groups: list[str]
    population: Floats
    """By area and group."""
    disease: Floats | None
    """Rates by area and group; NaN where one is withheld."""


def read_public(settings: Mapping[str, Any] | Path) -> Public:
    values, origin = (read_toml(settings), str(settings)) if isinstance(settings, Path) else (settings, "the geography")
    spec, folder = validate(GeographySpec, values, origin), settings.parent if isinstance(settings, Path) else Path()
    by_group = spec.population.model_copy(update={"group": spec.population.group or spec.cohort.group})
    counts = _read(folder, by_group, rates=False)
    areas, groups = (list(dict.fromkeys(key[at] for key in counts)) for at in (0, 1))
    population = np.array([[counts.get((area, group), 0) for group in groups] for area in areas])
    disease = None
    if spec.disease:
        found, split = _read(folder, spec.disease, rates=True), bool(spec.disease.group)
        disease = np.array([[found.get((area, group * split), np.nan) for group in groups] for area in areas])
    return Public(spec.cohort, origin, areas, groups, population, disease)


def _read(folder: Path, settings: PublicTable, rates: bool) -> dict[tuple[str, str], float]:
    """The value of each area and group; with no column of groups, under the empty name."""
    keys = [settings.area, *filter(None, [settings.group])]
    text = read_text(folder / settings.table, Input(), named := [*keys, settings.value, *settings.where])
    require_columns(text, named, "Name its columns in the geography file.")
    values, chosen = (
        read_figures(text, settings.value, 0, blanks=rates, whole=not rates),
        np.ones(text.cells.height, bool),
    )
    for name, wanted in settings.where.items():
        chosen &= text.cells[name].str.strip_chars().is_in(wanted).to_numpy()
    if not chosen.any():
        raise BadInput("no row is left.", where=text.origin.name, remedy="Correct where in the geography file.")
    names = [text.cells[name].str.strip_chars() for name in keys]
    found: dict[tuple[str, str], float] = {}
    for row in np.flatnonzero(chosen).tolist():
        key = names[0][row], names[1][row] if settings.group else ""
        if key in found:
            raise BadInput(
                f"a second row for the same {' and '.join(keys)}.",
                where=text.origin.locate(settings.area, row),
                remedy='Pick one row of each with where, as in where = { state = "MA", sex = "All" }, or name a group.',
            )
        found[key] = values[row]
    return found
