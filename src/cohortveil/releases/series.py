"""The earlier release that a refresh continues: finding it, reading it, and what the new one must remember."""

import datetime
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.check.patients import Patients
from cohortveil.check.read import parse
from cohortveil.check.series import add_seen, read_seen
from cohortveil.cohort import Cohort
from cohortveil.folder.layout import ANCHORS, DATA, KEY, LABELS, MANIFEST, SEEN, SPEC, file_of
from cohortveil.folder.manifest import list_changes, read_hashes
from cohortveil.folder.unfinished import recover
from cohortveil.guarantees.base import ONE_RELEASE
from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.methods import guarantee_of
from cohortveil.methods.keys import Key
from cohortveil.methods.recoding import Recoded
from cohortveil.methods.series.earlier import PERSON, Earlier, identify_rows, name_print, remember
from cohortveil.methods.time.span import Span, as_day
from cohortveil.releases.results import Series, Summary
from cohortveil.releases.stored import read_plan, read_summary
from cohortveil.runtime import BadInput, CohortveilError, Record
from cohortveil.spec import FIRST, Plan, TablePlan, beside_spec
from cohortveil.spec.plan import is_seen_whole
from cohortveil.storage.blocks import Content, whole
from cohortveil.storage.files import PathLike, local_path, read_bytes, read_under
from cohortveil.text.mask import roughly
from cohortveil.text.notation import as_before_defusing

_ANEW = "start a new series, with neither --after nor this key_file. Its pseudonyms will not join the earlier ones."


class Continued(Record):
    """The latest release of a series, unchanged since it was made."""

    path: Path
    plan: Plan
    summary: Summary
    patients: Patients
    earlier: Earlier
    overtaken: bool
    """Whether a later release of the series lies beside it."""

    def accept(self, cohort: Cohort) -> Cohort:
        """The cohort as its refresh is made, if the spec still promises what the series does."""
        plan = cohort.first.plan
        for key, what in _list_changes(self.plan, cohort.plan):
            raise plan.refuse(
                key,
                f"{what}, so this cannot continue {self.path}, whose patients could be joined with these.",
                f"Set it as in {self.path / SPEC}; or {_ANEW}",
            )
        whole = plan.whole_patients or is_seen_whole(plan)
        first = replace(cohort.first, plan=plan.model_copy(update={"whole_patients": whole}))
        return replace(cohort, tables={**cohort.tables, FIRST: first})


def find_continued(plan: TablePlan, after: PathLike | None, out: Path | None = None) -> Continued | None:
    """A key inside a release stands for the latest release with that key, beside that one or beside `out`."""
    key = beside_spec(plan, plan.privacy.key_file).resolve() if plan.privacy.key_file else None
    if after is None and not (key and key.match(KEY) and (key.parents[1] / MANIFEST).exists()):
        return None
    given = local_path(after) if after is not None else key.parents[1]  # type: ignore[union-attr]
    secret = _require_whole(given)
    if key and Key.of(plan).secret != secret:
        raise plan.refuse("privacy.key_file", f"is not the key of {given}.", "Remove it: --after brings the key.")
    latest = max([given, *_list_beside(given, out, secret)], key=_number)
    return (
        _open(given, secret, latest is not given) if after is not None else _open(latest, _require_whole(latest), False)
    )


def _require_whole(path: Path) -> bytes:
    """Returns its key."""
    recover(path)
    if (hashes := read_hashes(path)) is None:
        raise BadInput("not a release folder.", where=str(path), remedy="Give the folder of the series' last release.")
    if KEY in hashes and not (path / KEY).exists():
        raise BadInput(f"has no {KEY}.", where=str(path), remedy="Put its private/ folder back.")
    if problems := list_changes(path, hashes):
        raise BadInput(problems[0], where=str(path), remedy="Restore the folder as it was released, and try again.")
    if KEY not in hashes:
        raise BadInput(
            "has no pseudonyms, so nothing joins it with a later release.", where=str(path), remedy="Leave --after out."
        )
    return read_bytes(path / KEY).strip()


def _list_beside(given: Path, out: Path | None, secret: bytes) -> Iterator[Path]:
    places = {given.resolve().parent, *([out.parent] if out else [])}
    for key in sorted(key for place in places for key in place.glob(f"[!.]*/{KEY}")):
        with suppress(CohortveilError):
            if key.parents[1] != out and read_bytes(key).strip() == secret and _number(key.parents[1]):
                yield key.parents[1]


def _number(path: Path) -> int:
    return series.release if (series := read_summary(path).series) else 1


def _open(path: Path, secret: bytes, overtaken: bool) -> Continued:
    read, plan, summary = read_under(path), read_plan(path), read_summary(path)
    if plan.time_action == "shift" and summary.time is None:
        raise BadInput(
            "was made with the old two-sided shift, which a later release could undo, so it cannot be continued.",
            where=str(path),
            remedy=f"Instead, {_ANEW}",
        )
    for what in _list_obstacles(plan.first):
        raise BadInput(f"cannot be continued, as {what}.", where=str(path), remedy=f"Instead, {_ANEW}")
    patients = Patients({name: parse(read(file_of(name, DATA)), file_of(name, DATA)) for name in plan.tables}, plan)
    number, time = _number(path), summary.time
    ends = [as_day(datetime.date.fromisoformat(day)) for day in (time.start, time.end) if day] if time else []

    def stored(name: str) -> pl.DataFrame | None:
        return pl.read_parquet(io.BytesIO(whole(read(name)))) if (path / name).exists() else None

    labels = {name: stored(file_of(name, LABELS)) for name in plan.tables}
    anchors = stored(ANCHORS)
    earlier = Earlier(
        key=Key(secret),
        release=number + 1,
        labels={name: _read_labels(patients, name) if own is None else own for name, own in labels.items()},
        seen=add_seen(read_seen(read) if number > 1 else None, patients, number),
        anchors=pl.DataFrame(schema={PERSON: pl.String, "anchor": pl.Float64}) if anchors is None else anchors,
        span=Span(ends[0], ends[1], plan.first.privacy.max_shift_days) if ends else None,
        k=summary.method_figures.get("k_used", plan.first.privacy.k or 1),
        changes={column.name: (column.change, column.true) for column in summary.columns},
    )
    return Continued(path, plan, summary, patients, earlier, overtaken)


def _read_labels(patients: Patients, name: str) -> pl.DataFrame:
    """From the shared file, for a release that stored none."""
    plan, file = patients.plan.tables[name], patients.files[name]
    file, columns = (
        file.mapped(as_before_defusing) if plan.output.apostrophe else file,
        (*plan.roles.quasi, *plan.roles.facts),
    )
    rows = identify_rows(plan, file.__getitem__).with_columns(
        pl.lit(None, pl.UInt32).alias(name_print(c)) for c in columns
    )
    return remember(rows, {column: file[column] for column in columns})


def _list_obstacles(plan: TablePlan) -> Iterator[str]:
    if plan.column(plan.roles.person or "").action != "pseudonymize":
        yield "its patients have no pseudonym by which to know them again"
    if guarantee_of(plan) is not K_ANONYMITY:
        yield f'the method "{plan.method.name}" promises nothing of several releases'
    if (options := plan.method.model_extra or {}).get("sample", 1) < 1 or options.get("permute"):
        yield "a new sample or shuffle would give away what the last one hid"
    if plan.roles.facts and not (plan.whole_patients or is_seen_whole(plan)):
        yield "allow_linked_rows leaves a patient's facts unprotected across her rows"
    if plan.privacy.max_population_risk:
        yield "max_population_risk is not kept over a series"


def _list_changes(old: Plan, new: Plan) -> Iterator[tuple[str, str]]:
    """Each key of the spec that has changed too much, and how."""
    yield from (("roles", what) for what in _list_obstacles(new.first))
    if old.tables.keys() != new.tables.keys():
        yield "tables", "they are not the earlier release's"
    for name, now in new.tables.items():
        then, within = old.tables[name], f"tables.{name}." * (name != FIRST)
        for role in ("quasi", "facts"):
            if {*getattr(then.roles, role)} != {*getattr(now.roles, role)}:
                yield f"{within}roles.{role}", "other columns are listed"
        if {*then.list_facts()} != {*now.list_facts()}:
            yield f"{within}columns", "other facts go with each other"
        for column in {*then.dates, *now.dates} & {*then.roles.shared} & {*now.roles.shared}:
            if then.column(column).action != now.column(column).action:
                yield f"{within}columns.{column}.action", "it has changed"
    before, privacy = old.first.privacy, new.first.privacy
    if (old.time_action, old.anchor) != (new.time_action, new.anchor):
        yield "time", "the dates are treated otherwise"
    if new.time_action == "shift" and before.max_shift_days != privacy.max_shift_days:
        yield "privacy.max_shift_days", "every patient would get a second shift"
    if (privacy.k or 1) > (before.k or 1) or old.first.knows != new.first.knows:
        yield "privacy", "k is larger, or knows is another"


def write_memory(found: Recoded, earlier: Earlier | None) -> dict[str, Content]:
    """The files from which a later release continues. Where the shared file says it all, there are none."""
    first = found.parts[FIRST].table
    plain = not (
        earlier or first.plan.has_facts or first.plan.join_keys or first.plan.dates or first.people < first.rows
    )
    if plain or any(_list_obstacles(first.plan)):
        return {}
    files = {file_of(name, LABELS): _to_parquet(found.remember(name)) for name in found.parts}
    frames = {
        ANCHORS: found.list_anchors(),
        SEEN: earlier.seen if earlier else None,
    }
    return files | {name: _to_parquet(frame) for name, frame in frames.items() if frame is not None}


def _to_parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def with_series(summary: Summary, continued: Continued | None, names: pl.Series) -> Summary:
    """`names` are the pseudonyms of the first table's released rows."""
    if continued is None:
        return summary
    before, earlier = continued.patients, continued.earlier
    absent = ~before.names.is_in(names.implode()).to_numpy()
    alike = np.bincount(before.classes, absent)[before.classes]
    found = Series(
        release=earlier.release,
        after=continued.summary.sha256,
        newcomers=names.filter(~names.is_in(earlier.seen[PERSON].implode())).n_unique(),
        absent=int(absent.sum()),
        absent_exposed=int((absent & (alike < (continued.plan.first.privacy.k or 1))).sum()),
    )
    limits = [limit for limit in summary.guarantee.limits if limit != ONE_RELEASE]
    verdict = replace(summary.guarantee, limits=(*_list_limits(found, summary, continued), *limits))
    return replace(summary, series=found, guarantee=verdict)


def _list_limits(found: Series, summary: Summary, continued: Continued) -> Iterator[str]:
    if continued.overtaken:
        yield "A later release of this series exists than the one that this continues. Share only one of the two."
    if not any(check.rule == "series" for check in summary.guarantee.checks):
        yield "Earlier rows keep their labels, but with histories waived nothing is promised of the series as a whole."
    if found.absent:
        yield (
            f"Patients of the last release who are not in this one: {roughly(found.absent)}. Someone who knows a "
            "patient's quasi-identifiers and that she withdrew finds too small a crowd for "
            f"{roughly(found.absent_exposed)} of them. What an absence reveals is not promised."
        )
    yield f"This is release {found.release} of a series. Any release outside it can be combined with it to learn more."
