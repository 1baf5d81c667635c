"""Methods and settings side by side: risk, loss and the researcher's models, after Wei et al."""

import json
from dataclasses import replace
from typing import Any

from cohortveil.check.manifest import make_manifest
from cohortveil.core.comparison import ORIGINAL, Comparison
from cohortveil.core.errors import CohortveilError
from cohortveil.core.files import PathLike
from cohortveil.core.layout import COMPARISON, COMPARISON_MANIFEST, COMPARISON_REPORT, FIRST, RECOMMENDED, SEED
from cohortveil.core.progress import announce
from cohortveil.core.spec import with_full_paths
from cohortveil.core.version import VERSION
from cohortveil.report.comparison_findings import findings
from cohortveil.study.comparing import cohort, tally
from cohortveil.study.comparing.grid import Setting, settings_to_try
from cohortveil.study.comparing.plan import Plan, plan
from cohortveil.study.comparing.recommend import recommend
from cohortveil.study.comparing.resume import Store
from cohortveil.study.comparing.running import run
from cohortveil.study.comparing.sweep import sweep
from cohortveil.study.consent import require_current
from cohortveil.study.folder import Destination, building, files_read, require_free
from cohortveil.study.inputs import SpecLike, as_spec
from cohortveil.study.linked.joined import Linked
from cohortveil.study.linked.reading import read_tables
from cohortveil.study.linked.rules import require_linkable
from cohortveil.study.screening import screen
from cohortveil.study.seeds import require_seed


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
    settings = settings_to_try(given, thorough)
    to = None if out is None else require_free(out, force, files_read(data, given))
    require_linkable(given)
    tables, _ = read_tables(data, given)
    screen(tables, [setting.spec for setting in settings if setting.spec])
    linked = Linked(tables, given) if given.tables else None
    planned = replace(plan(linked.table if linked else tables[FIRST], thorough, seed), linked=linked)
    store = Store.beside(to.path, planned.table, thorough, seed, linked and linked.digest()) if to else Store()
    try:
        found = _comparison(planned, settings, store)
    except CohortveilError:
        store.clear()
        raise
    if to:
        found = _write(found, to, seed)
    store.clear()
    return found


def _comparison(planned: Plan, settings: list[Setting], store: Store) -> Comparison:
    results = run(planned, settings, store)
    every, failed, lead = results.tried, results.failed, results.lead
    if failed and failed[0].name == ORIGINAL:
        raise CohortveilError(failed[0].reason, remedy="Please report this message; it holds none of your data.")
    announce("Testing the differences")
    researcher, candidates = planned.researcher, [tried.candidate for tried in every]
    design = cohort.design(planned, researcher, every[0], lead) if researcher and lead else None
    differences = tally.differences(planned, every) if design else ()
    if design:
        main = (ORIGINAL, design.lead_model, design.measure)
        verdicts = {each.second: each.verdict for each in differences if (each.first, each.model, each.measure) == main}
        candidates = [tally.with_models(planned, tried, every[0], design.lead_model) for tried in every]
        candidates = [replace(candidate, verdict=verdicts.get(candidate.name)) for candidate in candidates]
    swept = sweep(planned, candidates, results.trained, design)
    choice = recommend(planned, every, design, swept)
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
        k=planned.k,
        differences=differences,
        anova=tuple(tally.anovas(every)) if design else (),
        outcome_rates=tuple(cohort.outcome_rates(planned, researcher)) if researcher else (),
        balance=cohort.balance(planned, researcher) if researcher else None,
        sweep=swept,
        beeswarm=every[0].trials[0].beeswarm if design else (),
        seeded=planned.seed is not None,
        notes=planned.table.notes,
    )
    return replace(found, findings=tuple(findings(found)))


def _write(found: Comparison, to: Destination, seed: int | None) -> Comparison:
    announce("Writing the report")
    from cohortveil.report.comparison import render
    from cohortveil.report.comparison_tables import csv_files

    with building(to) as folder:
        folder.write(COMPARISON, json.dumps(found.to_dict(), allow_nan=False).encode() + b"\n")
        folder.write(COMPARISON_REPORT, render(found).encode())
        for name, content in csv_files(found).items():
            folder.write(name, content)
        if found.spec:
            folder.write(RECOMMENDED, found.spec.encode())
        if seed is not None:
            folder.write(SEED, f"{seed}\n".encode())
        folder.write(COMPARISON_MANIFEST, make_manifest(folder.path, {"cohortveil": VERSION}))
    return replace(found, notes=(*found.notes, *folder.notes))
