"""One patient's consent score, from her file or from a release that she went into."""

from dataclasses import replace
from importlib import resources
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from cohortveil.check.read import parse
from cohortveil.consent import fhir
from cohortveil.consent.incidence import measure_addition
from cohortveil.consent.model import ConsentFile, Policy, Subject
from cohortveil.consent.results import ConsentScore
from cohortveil.consent.score import Case, explain, shared_resources
from cohortveil.consent.scoring import Scoring
from cohortveil.folder.layout import SCORES, SCORING
from cohortveil.folder.manifest import read_hashes, sha256
from cohortveil.folder.single_files import write_new
from cohortveil.report import consent as words
from cohortveil.runtime import BadInput
from cohortveil.storage.files import PathLike, local_path, read_blocks, read_bytes
from cohortveil.text.identity import person_keys


def score_consent(
    file: PathLike,
    *,
    person: str | None = None,
    page: PathLike | None = None,
    chart: PathLike | None = None,
    out: PathLike | None = None,
) -> ConsentScore:
    """Score a consent file, read a FHIR resource, or score one `person` of a release folder. Raises `BadInput`.

    `page` is written for the patient, `chart` for the steward, and `out` as a consent file.
    """
    path = local_path(file)
    if path.is_dir() != (person is not None):
        problem = "is a folder." if path.is_dir() else "is not a folder."
        raise BadInput(problem, where=str(path), remedy="Give a consent file alone, or a release folder and --person.")
    if person is None:
        model = _import(path) if path.suffix.lower() in fhir.SUFFIXES else ConsentFile.load(path)
        case, limits = _case(model)
        limits += (words.ABOUT_CARE,) if path.suffix.lower() in fhir.SUFFIXES and not model.policy else ()
    else:
        model, case, limits = _from_release(path, person)
    added = measure_addition(model.extension, path, model.assumptions.tolerance) if model.extension and case else None
    found = ConsentScore(
        policies=tuple(words.policies(model.policy)),
        cpiq=explain(replace(case, exposure=added.exposure) if added else case) if case else None,
        extension=added,
        limits=(*limits, *(words.EXTENSION_LIMITS if added else ())),
    )
    files = {}
    if page is not None:
        if case is None:
            raise BadInput("has no score to print.", where=str(path), remedy=limits[0])
        files[Path(page)] = words.render_patient_page(model, case, limits)
    if chart is not None:
        if added is None:
            raise BadInput("has nothing to chart.", where=str(path), remedy="Give it an [extension] and a permit.")
        files[Path(chart)] = words.render_addition_page(added)
    if out is not None:
        files[Path(out)] = model.to_toml()
    if len({name.resolve() for name in files}) < sum(name is not None for name in (page, chart, out)):
        raise BadInput("Two of the files to write have one name.", remedy="Give each its own.")
    write_new(files)
    return found


def write_example(folder: Path) -> Path:
    """The example's files; the path of the plain one."""
    example = resources.files("cohortveil.consent") / "example"
    texts = {item.name: item.read_text("utf-8") for item in example.iterdir()}
    texts["extension.toml"] = texts["consent.toml"] + texts["extension.toml"]
    write_new({folder / name: text for name, text in texts.items()})
    return folder / "consent.toml"


def _case(model: ConsentFile) -> tuple[Case | None, tuple[str, ...]]:
    if not model.study or not model.preferences:
        return None, ("A score needs a consent file with [study] and [preferences]; --out starts one.",)
    shared = shared_resources(model.policy)
    if shared == set():
        return None, ("A score needs a [[policy]] that permits something.",)
    case = Case(model.study, model.preferences, model.assumptions, None if shared is None else len(shared))
    return case, (words.DECLARED, *words.LIMITS)


def _import(path: Path) -> ConsentFile:
    people, policies = set[str](), list[Policy]()
    for where, resource in fhir.consents_in(path):
        patient = resource.get("patient")
        by = "identifier" if isinstance(patient, dict) and "reference" not in patient else "reference"
        people.add(fhir.person_of(resource, where, by))
        try:
            policies += fhir.policies_of(resource)
        except fhir.Unsupported as element:
            raise BadInput(
                f"{element} is not supported in this form, or is missing.",
                where=where,
                remedy="A release takes this resource as a refusal. To say what it allows, write a consent file.",
            ) from None
    if len(set(person_keys(pl.Series(list(people), dtype=pl.String)))) != 1:
        raise BadInput(
            f"holds the consent of {len(people):,} patients.", where=str(path), remedy="Give one patient's resources."
        )
    return ConsentFile(subject=Subject(person=min(people)), policy=tuple(policies))


def _from_release(folder: Path, person: str) -> tuple[ConsentFile, Case, tuple[str, ...]]:
    hashes = read_hashes(folder) or {}
    if any(name not in hashes or sha256(folder / name) != hashes[name] for name in (SCORES, SCORING)):
        raise BadInput(
            "holds no scores, or they have changed.",
            where=str(folder),
            remedy="Release again, with a study under [consent].",
        )
    try:
        basis = Scoring.model_validate_json(read_bytes(folder / SCORING))
    except ValidationError:
        raise BadInput("is of another version.", where=str(folder / SCORING), remedy="Upgrade cohortveil.") from None
    scores = parse(read_blocks(folder / SCORES), SCORES).frame()
    hers = _select_person(scores, person)
    if hers.is_empty():
        raise BadInput("has no score for this person.", where=str(folder), remedy="Spell the id as the table does.")
    own = _select_person(pl.DataFrame({"person": list(basis.own)}, {"person": pl.String}), person)["person"]
    key = own[0] if len(own) else None
    case = basis.case(key, int(hers["resources"][0]))
    model = ConsentFile(study=case.study, preferences=case.preferences, assumptions=case.assumptions)
    return model, case, (words.MEASURED, *(() if key else (words.ASSUMED_RATINGS,)), *words.LIMITS)


def _select_person(frame: pl.DataFrame, person: str) -> pl.DataFrame:
    """Her rows, with her own spelling first: a release may have been made when 007 and 7 were two people."""
    hers = frame.filter(person_keys(frame["person"]) == person_keys(pl.Series([person]))[0])
    return hers.sort(pl.col("person").str.to_lowercase() != person.strip().lower(), maintain_order=True)
