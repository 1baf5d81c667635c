"""Everyone's score for one release, from the l that was measured in it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

import polars as pl

from cohortveil.consent.model import Anonymity, Assumptions, ConsentFile, Preferences, Study
from cohortveil.consent.records import Records
from cohortveil.consent.score import Case, figures
from cohortveil.folder.layout import SCORES, SCORING
from cohortveil.runtime import BadInput
from cohortveil.spec import Settings
from cohortveil.text.identity import person_keys

_FIGURES = ("acceptance", "leak_risk", "publication_risk", "jurisdiction_risk", "total_risk", "score")


class Scoring(Settings):
    """private/scoring.json: what the scores were computed from. A stored format, version 1."""

    version: Literal[1] = 1
    study: Study
    preferences: Preferences
    assumptions: Assumptions
    own: dict[str, Preferences]
    """The preferences of those who gave their own, by their ids' keys."""

    def case(self, person: str | None, resources: int) -> Case:
        return Case(self.study, self.own.get(person or "", self.preferences), self.assumptions, resources)

    @classmethod
    def of(cls, path: Path, sources: Iterable[Records]) -> Self:
        file = ConsentFile.load(path)
        if not file.study or not file.preferences:
            raise BadInput("has no [study].", where=str(path), remedy="Describe the study there.")
        if file.extension:
            raise BadInput(
                "[extension] is for one patient.", where=str(path), remedy="Remove it from the study's file."
            )
        given = {person: own for records in sources for person, own in records.preferences.items()}
        own = dict(zip(person_keys(pl.Series(list(given), dtype=pl.String)), given.values(), strict=True))
        return cls(study=file.study, preferences=file.preferences, assumptions=file.assumptions, own=own)

    def files(self, l: int, people: pl.DataFrame, sensitive: int) -> dict[str, bytes]:
        """A person's resources are her rows times the sensitive columns."""
        scores = people.group_by("person", maintain_order=True).agg(resources=pl.len() * max(sensitive, 1))
        keys = person_keys(scores["person"]).to_list()
        basis = self.model_copy(
            update={
                "study": self.study.model_copy(update={"stored": Anonymity(l=l)}),
                "own": {key: self.own[key] for key in keys if key in self.own},
            }
        )
        cases = [(key if key in basis.own else None, n) for key, n in zip(keys, scores["resources"], strict=True)]
        found = {case: figures(basis.case(*case)) for case in set(cases)}
        columns = (pl.Series(name, [getattr(found[case], name) for case in cases]).round(6) for name in _FIGURES)
        return {
            SCORES: scores.with_columns(pl.lit(l).alias("l"), *columns).write_csv().encode(),
            SCORING: basis.model_dump_json(indent=1).encode(),
        }
