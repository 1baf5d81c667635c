"""Opens data, a saved spec or an earlier release, and says what it holds."""

import datetime
import shutil
import tomllib
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import cohortveil
from cohortveil.folder.layout import MANIFEST, SPEC
from cohortveil.jobs import demo
from cohortveil.proposal.results import Proposal, ProposedColumn
from cohortveil.reading.cohort import open_source, read_tables, with_people
from cohortveil.reading.derived import read_with_derived
from cohortveil.releases.stored import read_summary
from cohortveil.runtime import BadInput, RuleNotMet, announce
from cohortveil.runtime.errors import hiding_library_errors
from cohortveil.runtime.system import move
from cohortveil.screening.globs import find_identifiers_kept_by_glob
from cohortveil.sources.source import Source
from cohortveil.sources.text import Text
from cohortveil.spec import FIRST, Plan
from cohortveil.spec.spec import Spec, list_files
from cohortveil.storage.cells import Cells
from cohortveil.web.editing import with_role, with_values, within
from cohortveil.web.messages import reword, reword_all
from cohortveil.web.names import list_companions
from cohortveil.web.orders import Order
from cohortveil.web.project import Json
from cohortveil.web.workspace import MOST_UPLOAD, TooLarge

_EXAMPLE = "synthetic-cohort.csv"
_SAMPLES, _SAMPLE_ROWS, _SAMPLE_LETTERS = 3, 2000, 40
_MOST_UNPACKED = 16 * MOST_UPLOAD


def open_data(order: Order) -> Json:
    name = _only_entry(order)
    proposal = cohortveil.init(name, input=order.asked.get("input"))
    if len(proposal.columns) < 2:
        raise BadInput(
            "has a single column, so it does not look like a table of patients.",
            where=name,
            remedy="Choose the table itself, or say how it is read under [input].",
        )
    spec = Spec.from_dict(tomllib.loads(proposal.toml))
    announce("Taking sample values")
    keys = {table.name: table.key for table in proposal.tables}
    proposed = {(keys.get(column.table or "") or FIRST, column.name): column for column in proposal.columns}
    return {
        "data": _describe(name, spec, _read_texts(name, spec), proposed, proposal) | {"synthetic": False},
        "spec": proposal.toml,
        "undecided": [key for key, column in proposed.items() if column.undecided],
    }


def open_example(order: Order) -> Json:
    demo.make_visits().write_csv(_EXAMPLE)
    found = open_data(replace(order, asked={"files": [_EXAMPLE]}))
    spec = Spec.from_dict(tomllib.loads(found["spec"]) | {key: demo.SPEC[key] for key in ("task", "release")})
    return found | {"data": found["data"] | {"synthetic": True}, "spec": spec.to_toml()}


def load_spec(order: Order) -> Json:
    if order.asked.get("spec") not in order.asked["files"]:
        raise BadInput("None of these files is a spec.", remedy="Choose a .toml file. If it is in a zip, unpack that.")
    return _fit(order.data, Spec.load(order.asked["spec"]))


def open_earlier(order: Order) -> Json:
    """From its folder, or from the zip file of the whole release."""
    name, unpacked = _only_entry(order), Path(order.out).with_name("unpacked")
    wrong = BadInput("is not a release.", where=name, remedy="Choose its whole folder, or the zip file that you kept.")
    if Path(name).is_file():
        with hiding_library_errors(wrong), zipfile.ZipFile(name) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
                raise TooLarge(name, _MOST_UNPACKED)
            archive.extractall(unpacked)
    else:
        move(Path(name), unpacked)
    if len(manifests := list(unpacked.rglob(MANIFEST))) != 1:
        raise wrong
    move(manifests[0].parents[1], Path(order.out))
    if not (found := cohortveil.verify(order.out)).holds:
        raise RuleNotMet(f"does not verify. {found.problems[0]}", where=name, remedy="Choose an unchanged copy.")
    series = read_summary(Path(order.out)).series
    return {
        "name": name,
        "number": series.release if series else 1,
        "statement": found.statement,
        "sign_offs": [each.to_dict() for each in found.sign_offs],
    }


def continue_series(order: Order) -> Json:
    """The earlier release's choices. How the files are read, and where they end, are the new data's own."""
    earlier, plans = Spec.load(Path(order.release or "", SPEC)), Plan.of(order.spec).tables
    changes: list[tuple[tuple[str, ...], object]] = [(("privacy", "key_file"), None), (("time", "end"), None)]
    if (due := earlier.release.review_by) and due < datetime.date.today():
        changes.append((("release", "review_by"), None))
    for key in Plan.of(earlier).tables.keys() & plans.keys():
        changes.append(((*within(key), "input"), plans[key].input.model_dump(exclude_defaults=True)))
    for keys, file in list_files(earlier).items():
        if keys[-1] == "hierarchy" and file.resolve().is_relative_to(Path(order.release or "").resolve()):
            Path(copy := f"earlier-{file.name}").unlink(missing_ok=True)
            changes.append((keys, shutil.copyfile(file, copy)))
    return _fit(order.data, with_values(earlier, changes))


def _only_entry(order: Order) -> str:
    if len(names := {name.partition("/")[0] for name in order.asked.get("files", ())}) != 1:
        raise BadInput("No file was chosen.", remedy="Choose a file, several, or a folder that has some.")
    return names.pop()


def _read_texts(data: str, spec: Spec) -> dict[str, Text]:
    plan = Plan.of(spec)
    source, texts, earlier = open_source(data, plan), {}, dict[str, tuple[Cells, str]]()
    for key, own in plan.tables.items():
        texts[key] = with_people(read_with_derived(source.tables[key], own), own, earlier)
        earlier[key] = texts[key].cells, own.roles.person or ""
    return texts


def _fit(data: str, spec: Spec) -> Json:
    """A column that the spec lacks is undecided. So is a doubtful one that only a pattern such as "*" releases."""
    list_companions(spec)
    texts, proposed, undecided = _read_texts(data, spec), dict[tuple[str, str], ProposedColumn](), []
    for key, text in texts.items():
        if (new := _list_unnamed(spec, key, text.cells.columns)) != text.cells.columns:
            spec = with_role(spec, new, "identifier", {}, key)
            undecided += [(key, name) for name in new]
    for key, table in read_tables(Source(texts), Plan.of(spec))[0].tables.items():
        columns = cohortveil.init(Text(texts[key].cells, replace(texts[key].origin, path=None))).columns
        proposed |= {(key, column.name): column for column in columns}
        by_pattern = {*table.kept_by_glob, *table.others_by_glob}
        refused = find_identifiers_kept_by_glob(table, by_pattern)
        doubtful = [c.name for c in columns if c.role in ("identifier", "person") or c.name in refused]
        seen_to = {name for name, own in Plan.of(spec).tables[key].columns.items() if own.action or own.contains}
        names = [name for name in doubtful if name in by_pattern - seen_to]
        spec, undecided = with_role(spec, names, "identifier", {}, key), [*undecided, *((key, n) for n in names)]
    return {"data": _describe(data, spec, texts, proposed), "spec": spec.to_toml(), "undecided": undecided}


def _list_unnamed(spec: Spec, table: str, header: Iterable[str]) -> list[str]:
    roles = Plan.of(spec).tables[table].roles
    entries = (*roles.shared, *roles.identifier, roles.person or "")
    return [name for name in header if not any(name == entry or fnmatchcase(name, entry) for entry in entries)]


def _describe(
    name: str,
    spec: Spec,
    texts: dict[str, Text],
    proposed: dict[tuple[str, str], ProposedColumn],
    proposal: Proposal | None = None,
) -> Json:
    tables = [
        {
            "key": key,
            "name": own.table or own.file or name,
            "rows": texts[key].cells.height,
            "columns": [_describe_column(texts[key], proposed[key, each]) for each in texts[key].cells.columns],
        }
        for key, own in Plan.of(spec).tables.items()
    ]
    left_out = [table for table in proposal.tables if not table.key] if proposal else []
    return {
        "name": name,
        "tables": tables,
        "left_out": [{"name": table.name, "reason": reword(table.reason)} for table in left_out],
        "notes": reword_all(proposal.notes if proposal else (note for text in texts.values() for note in text.notes)),
    }


def _describe_column(text: Text, column: ProposedColumn) -> Json:
    cells = text.cells[column.name].head(_SAMPLE_ROWS)
    return {
        "name": column.name,
        "label": column.label,
        "reason": reword(column.reason),
        "proposed": None if column.undecided else "both" if column.also_fact else column.role,
        "samples": cells.filter(cells != "")
        .unique(maintain_order=True)
        .head(_SAMPLES)
        .str.head(_SAMPLE_LETTERS)
        .to_list(),
    }
