"""The earlier release that a refresh continues: finding it, reading it, and what the new one must remember."""

import datetime
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from cohortveil.check.patients import Patients
from cohortveil.check.read import parse
from cohortveil.check.series import add_seen, read_seen
from cohortveil.cohort import Cohort
from cohortveil.folder.layout import ANCHORS, KEY, LABELS, MANIFEST, SEEN, SPEC, file_of, shared_file
from cohortveil.folder.manifest import list_changes, read_hashes
from cohortveil.folder.unfinished import recover
from cohortveil.methods.keys import Key
from cohortveil.methods.recoding import Recoded
from cohortveil.methods.series.earlier import PERSON, Earlier, identify_rows, name_print, remember
from cohortveil.methods.time.span import Span, as_day
from cohortveil.releases.continuity import list_breaks, list_obstacles
from cohortveil.releases.results import Summary
from cohortveil.releases.stored import read_plan, read_summary
from cohortveil.runtime import BadInput, CohortveilError, Record
from cohortveil.spec import FIRST, Plan, TablePlan, beside_spec
from cohortveil.spec.plan import is_seen_whole
from cohortveil.storage.blocks import Content, whole
from cohortveil.storage.files import PathLike, local_path, read_bytes, read_under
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
        for key, what in list_breaks(self.plan, cohort.plan):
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
    if after is not None:
        given = local_path(after)
    elif key and key.match(KEY) and (key.parents[1] / MANIFEST).exists():
        given = key.parents[1]
    else:
        return None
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
    for what in list_obstacles(plan.first):
        raise BadInput(f"cannot be continued, as {what}.", where=str(path), remedy=f"Instead, {_ANEW}")
    files = {name: shared_file(own) for name, own in plan.tables.items()}
    patients = Patients({name: parse(read(file), file) for name, file in files.items()}, plan)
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


def write_memory(found: Recoded, earlier: Earlier | None) -> dict[str, Content]:
    """The files from which a later release continues. Where the shared file says it all, there are none."""
    first = found.parts[FIRST].table
    plain = not (
        earlier or first.plan.has_facts or first.plan.join_keys or first.plan.dates or first.people < first.rows
    )
    if plain or any(list_obstacles(first.plan)):
        return {}
    files: dict[str, Content] = {file_of(name, LABELS): _to_parquet(found.remember(name)) for name in found.parts}
    frames = {
        ANCHORS: found.list_anchors(),
        SEEN: earlier.seen if earlier else None,
    }
    return files | {name: _to_parquet(frame) for name, frame in frames.items() if frame is not None}


def _to_parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()
