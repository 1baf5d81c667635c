"""Attacks a finished release, and adds the results to its evidence."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cohortveil.attacks.battery import Battery
from cohortveil.attacks.geography import locate_patients
from cohortveil.attacks.linkage import Outside, find_telling_columns
from cohortveil.attacks.public import Public, read_public
from cohortveil.attacks.register import read_register
from cohortveil.attacks.results import TARGETS, Attacks, NotRun
from cohortveil.attacks.scenario import Scenario, Scenarios
from cohortveil.attacks.staging import stage
from cohortveil.attacks.stand_ins import find_stand_ins
from cohortveil.folder.amending import commit, editing
from cohortveil.folder.layout import ATTACK_REPORT, ATTACKS, MANIFEST, REPORT
from cohortveil.folder.manifest import amend
from cohortveil.folder.unfinished import amending
from cohortveil.releases.opened import Opened, open_release
from cohortveil.releases.original import Original, not_the_original, read_original
from cohortveil.report.release import render_attacks, with_attacks
from cohortveil.runtime import BadInput, announce, quoted, suggest
from cohortveil.runtime.seeds import require_seed
from cohortveil.sources.frames import NAME as FRAME
from cohortveil.spec import FIRST, role_of
from cohortveil.spec.spec import Spec
from cohortveil.storage.files import PathLike, real_path, stage_file, writing

_TO_SEE_ATTACKS = "Free some space, or check its permissions. With --no-report, the results are shown and not saved."
_NOT_MEASURED = (
    "Misuse by a lawful recipient: what she does with the file, and whom she passes it to.",
    "An attacker who knows more than is stated here, or who has a better attack.",
)


def attack(
    folder: PathLike,
    original: Any,
    *,
    control: Any = None,
    known: Sequence[str] = (),
    outside: Any = None,
    earlier: Sequence[PathLike] = (),
    register: PathLike | None = None,
    geography: PathLike | Mapping[str, Any] | None = None,
    targets: int = TARGETS,
    seed: int | None = None,
    report: bool = True,
) -> Attacks:
    """Attack the release in `folder`, which was made from `original`. Raises `BadInput`, or `RuleNotMet` if it changed.

    `original` is what `release` was given. Tables in files of their own are read from where its spec names them.
    With `report`, the results are written to evidence/attacks.html and attacks.json, and summed up in report.html.
    """
    if not isinstance(targets, int | np.integer) or targets < 1:
        raise BadInput(
            "The number of targets is not a whole number of 1 or more.", remedy="Give one that is, or leave it out."
        )
    require_seed(seed)
    announce("Opening the release")
    path = Path(folder)
    opened = open_release(path)
    if report:  # A release that could not keep the results is refused before any long work.
        with writing(path, _TO_SEE_ATTACKS), amending(real_path(path)):
            pass
    public = None if geography is None else _public(geography, opened)
    table = read_original(original, opened)
    try:
        staged = stage(opened, table, control, [known] if isinstance(known, str) else known, targets, seed)
    except BadInput as error:
        if table.hashed or not error.where.startswith(FRAME) or control is not None:
            raise
        raise not_the_original(opened, f"the release's spec cannot read it ({error.problem.rstrip('.')})") from None
    scenario, notes = staged.scenario, []
    if not table.hashed:
        _require_same_cells(scenario, opened)
        notes.append("A data frame has no hash, so the original was checked only by its people and unchanged cells.")
    theirs = None if outside is None else staged.outside(outside)
    others, missed = _others(opened, table, [earlier] if isinstance(earlier, str | os.PathLike) else earlier, register)
    located = None if public is None else locate_patients(scenario, public)

    battery = Battery()
    battery.on_rows(staged.scenarios, theirs)
    battery.with_control(staged.scenarios, staged.anonymize)
    for other in others:
        for own, read in staged.pair_with(other):
            battery.together(own, read)
    battery.not_run.extend(NotRun("intersection", why) for why in missed)
    telling = battery.gather("telling_columns", find_telling_columns, staged.scenarios)
    standing = battery.gather("stand_ins", find_stand_ins, staged.scenarios)
    if public is None:
        battery.not_run.append(NotRun("geography", "No public tables were named with --geography."))
    result = Attacks(
        attacks=tuple(battery.attacks),
        not_run=tuple(battery.not_run),
        telling_columns=tuple(sorted(telling, key=lambda column: -column.risk)),
        stand_ins=tuple(sorted(standing, key=lambda column: -column.risk)),
        geography=located,
        not_measured=(*_NOT_MEASURED, *_list_unmeasured(opened)),
        notes=(*notes, *_list_caveats(staged.scenarios, battery, theirs)),
        sha256=opened.sha256,
        seeded=seed is not None,
    )
    if report:
        announce("Writing the evidence")
        record_attacks(path, opened.hashes, opened.plan.to_spec(), result)
    return result


def _others(
    opened: Opened, table: Original, folders: Sequence[PathLike], register: PathLike | None
) -> tuple[Iterable[Opened], list[str]]:
    """The releases to attack this one together with, and why there are no more."""
    if any(Path(name).resolve() == Path(opened.name).resolve() for name in folders):
        raise BadInput("is the release that is being attacked.", where=opened.name, remedy="Name another as earlier.")
    found: list[Opened] = []
    missed: list[str] = []
    if register is not None:
        found, missed = read_register(register).others(opened, table)
    found += [open_release(name) for name in folders]
    if not found and not missed:
        missed.append("No other release was named with --earlier, or found in a --register.")
    return {other.sha256: other for other in found}.values(), missed


def _public(settings: PathLike | Mapping[str, Any], opened: Opened) -> Public:
    public = read_public(settings if isinstance(settings, Mapping) else Path(settings))
    header = role_of(opened.plan.first.roles)
    for key in ("group", "facility", "area", "outcome"):
        if (name := getattr(public.cohort, key)) and name not in header:
            remedy = suggest(name, header) or "Name a column of the original."
            raise BadInput(
                f'the {"first table" if opened.plan.has_joins else "original"} has no column "{name}".',
                where=f"{public.origin}, cohort.{key}",
                remedy=remedy,
            )
    return public


def _require_same_cells(scenario: Scenario, opened: Opened) -> None:
    """With another table, or the same in another order, every attack would fail and the release would look sound."""
    for column in opened.summary.columns if opened.summary and scenario.source is not None else ():
        if column.true and column.name in scenario.traits.keys() - scenario.true:
            raise not_the_original(opened, f'its "{column.name}" is not what was released')


def _list_unmeasured(opened: Opened) -> Iterator[str]:
    if opened.plan.has_joins or opened.plan.whole_patients:
        yield (
            "Someone who knows all of a patient's rows. Only the attacks by her facts, by the days between her dates "
            "and by her history use several rows; the others use one row at a time."
        )
    if empty := [table.plan.csv for table in opened.tables.values() if not table.released.height]:
        yield f"Tables with no released row were not attacked: {', '.join(empty)}."


def _list_caveats(scenarios: Scenarios, battery: Battery, outside: Outside | None) -> Iterator[str]:
    if scenarios[FIRST].shifts_both_ways and any(attack.rerun for attack in battery.attacks):
        yield "An earlier version shifted these dates both ways. The rerun shifts them forward, and truncates them."
    if unread := [
        name
        for own in scenarios.values()
        for name in own.own(own.traits)
        if own.traits[name].unread and own.plan.column(name).action != "pool"
    ]:
        yield f"Some released cells of {quoted(unread)} could not be read as values, so attacks may find too little."
    if outside and outside.unused:
        yield (
            f"Columns of the outside table that were not used: {quoted(outside.unused, most=60)}. "
            "To be matched on, one must be named like a released column that is no identifier."
        )
    if any(attack.figures.get("unread_cells") for attack in battery.attacks):
        yield "Some cells of the outside table could not be read and were taken as unknown. Check their spelling."


def record_attacks(folder: Path, hashes: Mapping[str, str], spec: Spec, found: Attacks) -> None:
    """Write the attacks' own files, and put their outcome in the report."""

    files = {
        ATTACK_REPORT: render_attacks(spec, found).encode(),
        ATTACKS: json.dumps(found.to_dict(), indent=2, allow_nan=False).encode() + b"\n",
    }
    with editing(folder, hashes, _TO_SEE_ATTACKS) as target:
        if REPORT in hashes:
            files[REPORT] = with_attacks((target / REPORT).read_bytes().decode(), found).encode()
        for name, content in files.items():
            stage_file(target / name, content, 0o666)
        commit(target / MANIFEST, amend(target, files))
