"""What an attacker with background knowledge can infer about each row of a grouped release."""

from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.cohort import Ints, Table, combine, rank_labels
from cohortveil.consent.knowledge import Knowledge
from cohortveil.consent.maxent import Beliefs, solve
from cohortveil.consent.results import Guesses, Inference
from cohortveil.folder.csv_files import defused_csv
from cohortveil.folder.single_files import write_new
from cohortveil.jobs.verify import verify
from cohortveil.reading.consent import read_rows
from cohortveil.reading.derived import read_with_derived
from cohortveil.releases.opened import OpenedTable, open_release
from cohortveil.runtime import BadInput, announce, quoted
from cohortveil.storage.files import PathLike, local_path
from cohortveil.text.identity import person_keys

_CERTAIN = 0.99
_LIMITS = (
    "The attacker knows every row's true quasi-identifiers and these facts. Other facts give other figures.",
    "Columns under facts or keep are not used. Someone who knows one has fewer rows to choose from, perhaps one.",
    "Each row is guessed by itself. A person with several rows gives more away.",
)


def infer(
    folder: PathLike,
    original: object,
    knowledge: PathLike | None = None,
    *,
    column: str | None = None,
    out: PathLike | None = None,
) -> Inference:
    """Privacy-MaxEnt on a release folder. `out` gets each row's figures. Contradictory facts are `BadInput`."""
    path, file_out = Path(folder), None if out is None else local_path(out)
    known = Knowledge() if knowledge is None else Knowledge.load(Path(knowledge))
    checked = verify(path)
    if not checked.holds or not checked.people_counted:
        raise BadInput(
            "does not verify, or lacks private/.", where=str(path), remedy="See what cohortveil verify says."
        )
    opened = open_release(path)
    plan, file, source = opened.plan.only_table("infer"), opened.first.released, opened.first.source
    names = plan.roles.sensitive
    if not opened.guarantee.hides_in_groups or not names or source is None:
        raise BadInput(
            "hides no sensitive column in groups.", where=str(path), remedy="Give a k-anonymous or anatomy release."
        )
    names = tuple(name for name in names if name not in plan.roles.facts)
    if column in plan.roles.facts or not names:
        raise BadInput(
            "A column under facts is released in broader labels, so its groups' true values are not known.",
            remedy=f"Choose from {quoted(names)} with --column." if names else "cohortveil attack tries to guess it.",
        )
    if column not in names and (column or len(names) > 1):
        raise BadInput("One sensitive column is needed.", remedy=f"Choose from {quoted(names)} with --column.")
    name = column or names[0]

    keys = [opened.guarantee.group_column] if opened.guarantee.group_column else plan.roles.quasi
    groups = combine(rank_labels(file[key]) for key in keys)
    rows, person = opened.first.given[source], opened.first.person[source]
    table = _original_rows(original, opened.first, rows, person)
    values = table.sensitive[names.index(name)]
    if _counts(groups, values.codes) != _counts(groups, rank_labels(file[name])):
        raise _another_table(table.origin.name)

    announce("Solving for the greatest entropy")
    facts = known.facts(table, values, str(knowledge))
    before, after = solve(groups, values.codes, []), solve(groups, values.codes, facts, str(knowledge))
    if file_out:
        figures = pl.DataFrame({"input_row": rows + 1, "person": person}).with_columns(
            guess=values.labels.gather(after.guess),
            confidence=after.confidence.round(6),
            true_value=after.true_value.round(6),
            true_value_before=before.true_value.round(6),
        )
        write_new({file_out: defused_csv(figures.sort("input_row")).decode()})
    rise = max(float((after.true_value - before.true_value).max()), 0.0)
    guesses = _guesses(before, values.blank), _guesses(after, values.blank)
    return Inference(name, table.rows, int(groups.max()) + 1, len(facts), *guesses, rise, _LIMITS)


def _original_rows(original: object, opened: OpenedTable, rows: Ints, person: pl.Series) -> Table:
    """The released rows alone, in the release's order. No other is typed, so none without consent is used."""
    plan, digest = opened.plan, opened.input_sha256
    text = read_with_derived(original, plan)
    if rows.max() >= text.cells.height or (digest and text.origin.sha256 not in (digest, None)):
        raise _another_table(text.origin.name)
    table = read_rows(text, rows, plan)
    if plan.roles.person and not person_keys(table.person_names()).equals(person_keys(person)):
        raise _another_table(text.origin.name)
    return table


def _counts(groups: Ints, values: Ints) -> list[int]:
    """How many rows have each value of each group, whatever the values are called."""
    return sorted(np.bincount(combine([groups, values])).tolist())


def _another_table(name: str) -> BadInput:
    return BadInput("is not the table that this release was made from.", where=name, remedy="Give that one, unchanged.")


def _guesses(beliefs: Beliefs, blank: int) -> Guesses:
    certain = (beliefs.confidence >= _CERTAIN) & (beliefs.guess != blank)
    return Guesses(float(beliefs.confidence.mean()), float(beliefs.true_value.mean()), int(certain.sum()))
