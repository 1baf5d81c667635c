"""`compare`: methods and settings side by side, and a recommendation."""

import json
from dataclasses import replace
from typing import Any

from cohortveil.comparison import baseline, tally
from cohortveil.comparison.findings import list_findings
from cohortveil.comparison.giveaways import note_giveaways
from cohortveil.comparison.grid import Setting, list_settings
from cohortveil.comparison.recommend import recommend
from cohortveil.comparison.results import ORIGINAL, Comparison
from cohortveil.comparison.resume import Store
from cohortveil.comparison.running import run
from cohortveil.comparison.study import Study, design_study
from cohortveil.comparison.sweep import sweep
from cohortveil.folder.layout import COMPARISON, COMPARISON_MANIFEST, COMPARISON_REPORT, RECOMMENDED, SEED
from cohortveil.folder.manifest import make_manifest
from cohortveil.folder.publishing import Destination, building, files_read, require_free
from cohortveil.methods import method_of
from cohortveil.methods.applicability import require_something_in_cohort
from cohortveil.methods.planning import require_linkable
from cohortveil.reading.cohort import open_source, read_cohort
from cohortveil.reading.consent import require_current
from cohortveil.runtime import VERSION, CohortveilError, announce
from cohortveil.runtime.seeds import require_seed
from cohortveil.screening.screen import screen
from cohortveil.spec import Plan
from cohortveil.spec.spec import SpecLike, as_spec, with_full_paths
from cohortveil.storage.files import PathLike


def compare(
    data: Any,
    spec: SpecLike,
    out: PathLike | None = None,
    *,
    thorough: bool = False,
    force: bool = False,
    seed: int | None = None,
) -> Comparison:
    """Try the spec's candidates and recommend one. With `out`, write the report there, and resume if interrupted."""
    require_seed(seed)
    given = as_spec(spec)
    require_current(given)
    settings = list_settings(given, thorough)
    to = None if out is None else require_free(out, force, files_read(data, given))
    require_linkable(given, plan := Plan.of(given))
    cohort, _ = read_cohort(open_source(data, plan), plan)
    specs = [setting.spec for setting in settings if setting.spec and setting.spec.has_facts == given.has_facts]
    for each in {(method_of(each).guarantee, bool(each.privacy.epsilon)): each for each in specs}.values():
        ruled = cohort.with_rule_of(Plan.of(each))
        if cohort.plan.whole_patients:  # A candidate is given the columns by name, and would pass where a glob fails.
            require_something_in_cohort(ruled)
        screen(ruled)
    study = design_study(cohort, thorough, seed)
    store = Store.beside(to.path, cohort, thorough, seed) if to else Store()
    try:
        found = _comparison(study, settings, store)
    except CohortveilError:
        store.clear()
        raise
    if to:
        found = _write(found, to, seed)
    store.clear()
    return found


def _comparison(study: Study, settings: list[Setting], store: Store) -> Comparison:
    results = run(study, settings, store)
    every, failed, lead = results.tried, results.failed, results.lead
    if failed and failed[0].name == ORIGINAL:
        raise CohortveilError(failed[0].reason, remedy="Please report this message; it holds none of your data.")
    announce("Testing the differences")
    researcher, candidates = study.researcher, [tried.candidate for tried in every]
    design = baseline.design(study, researcher, every[0], lead) if researcher and lead else None
    differences = tally.measure_differences(study, every) if design else ()
    if design:
        main = (ORIGINAL, design.lead_model, design.measure)
        verdicts = {each.second: each.verdict for each in differences if (each.first, each.model, each.measure) == main}
        candidates = [tally.with_models(study, tried, every[0], design.lead_model) for tried in every]
        candidates = [replace(candidate, verdict=verdicts.get(candidate.name)) for candidate in candidates]
    swept = sweep(study, candidates, results.trained, design)
    choice = recommend(study, every, design, swept)
    chosen = choice.best and choice.best.setting.spec
    found = Comparison(
        recommended=choice.best.candidate.name if choice.best else None,
        reason=choice.reason,
        tied=choice.tied,
        spec=with_full_paths(chosen).to_toml() if chosen else None,
        findings=(),
        candidates=tuple(candidates),
        failed=tuple(failed),
        design=design,
        k=study.k,
        differences=differences,
        anova=tuple(tally.run_anovas(every)) if design else (),
        outcome_rates=tuple(baseline.measure_outcome_rates(study, researcher)) if researcher else (),
        balance=baseline.measure_balance(study, researcher) if researcher else None,
        sweep=swept,
        beeswarm=every[0].trials[0].beeswarm if design else (),
        seeded=study.seed is not None,
        notes=(
            *study.joined.notes,
            *(study.features.notes if study.features else ()),
            *_note_kept_facts(study, settings),
        ),
        knows=study.table.plan.knows,
        whole_patients=study.table.plan.whole_patients,
    )
    return replace(found, findings=(*note_giveaways(study), *list_findings(found)))


def _note_kept_facts(study: Study, settings: list[Setting]) -> list[str]:
    facts = study.table.plan.has_facts
    methods = dict.fromkeys(each.method for each in settings if each.spec and facts and not each.spec.knows)
    return [f'The method "{name}" cannot protect facts, and was tried with them kept as written.' for name in methods]


def _write(found: Comparison, to: Destination, seed: int | None) -> Comparison:
    announce("Writing the report")
    from cohortveil.report.comparison import render
    from cohortveil.report.comparison_tables import write_csv_files

    with building(to) as folder:
        folder.write(COMPARISON, json.dumps(found.to_dict(), allow_nan=False).encode() + b"\n")
        folder.write(COMPARISON_REPORT, render(found).encode())
        for name, content in write_csv_files(found).items():
            folder.write(name, content)
        if found.spec:
            folder.write(RECOMMENDED, found.spec.encode())
        if seed is not None:
            folder.write(SEED, f"{seed}\n".encode())
        folder.write(COMPARISON_MANIFEST, make_manifest(folder.hashes(), {"cohortveil": VERSION}))
    return replace(found, notes=(*found.notes, *folder.notes))
