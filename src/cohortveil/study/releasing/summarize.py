"""Checks a draft's written files on this machine, and measures what it cost."""

from collections.abc import Callable, Iterator
from functools import partial

from cohortveil.check.rule import Measured, measure
from cohortveil.clinical.screening import identifiers_released
from cohortveil.core.blocks import Content, Read, sha256
from cohortveil.core.errors import quoted
from cohortveil.core.layout import DATA, FIRST, GROUP
from cohortveil.core.linked import placed
from cohortveil.core.progress import announce
from cohortveil.core.results import Assessment, Contradiction, SubgroupCost, Summary, Utility
from cohortveil.core.threads import together
from cohortveil.groups.contradictions import count_broken_relations
from cohortveil.risk.assess import assess_table
from cohortveil.study.linked.summary import merged
from cohortveil.study.releasing.draft import Draft
from cohortveil.study.releasing.population import with_population
from cohortveil.study.releasing.summary import Findings, require_holding, summary_of
from cohortveil.study.releasing.value_labels import value_labels
from cohortveil.table.bands import Bands, bands_of
from cohortveil.table.codes import rank_labels
from cohortveil.table.released import released_table
from cohortveil.table.table import Table
from cohortveil.utility.costs import costs_of, subgroup_costs
from cohortveil.utility.falsified import Falsified, find_falsified
from cohortveil.utility.survey import survey_measures, synthetic_measures
from cohortveil.utility.usefulness import usefulness


def summarize(draft: Draft, read: Read) -> tuple[Summary, Measured]:
    """The summary and the data, both from the bytes that were written. Raises `RuleNotMet` if those fail the rule."""
    announce("Checking the written file")
    summary, measured, released = _summarize(draft, read(DATA), lambda: _checked(draft, read))
    if measured.joined:
        summaries, tables = {FIRST: summary}, {FIRST: released}
        for name, part in draft.linked.items():
            own = partial(measured.tables.__getitem__, name)
            summaries[name], _, tables[name] = _summarize(part, read(placed(name, DATA)), own)
        summary = merged(draft, summaries, tables, measured.joined)
    return draft.consent.reported(summary, draft.recoding.decided.get("columns", {})), measured


def _summarize(draft: Draft, written: Content, check: Callable[[], Measured]) -> tuple[Summary, Measured, Table]:
    whole, table, recoding = draft.whole, draft.table, draft.recoding
    # The bands of a column that Safe Harbor cut would name the very dates and ZIP codes that it removed.
    cut = recoding.decided.get("columns", {})
    bands = [bands_of(whole, column) for column in whole.quasi if column.name not in cut]
    (measured, released, after), before, (losses, utility, fairness, falsified) = together(
        lambda: _after(draft, check(), bands),
        lambda: assess_table(whole, bands),
        lambda: _costs(draft, bands),
        rows=whole.rows,
    )
    before, after = with_population(before, after, whole, draft.sample, recoding, draft.kind)
    found = Findings(
        table=table,
        spec=draft.spec,
        kind=draft.kind,
        changes={name: rewrite.change for name, rewrite in recoding.columns.items()},
        formulas=draft.formulas,
        checks=measured.checks,
        figures=measured.figures,
        before=before,
        after=after,
        losses=losses,
        utility=utility,
        fairness=fairness,
        falsified=falsified,
        contradictions=() if draft.synthetic else _contradictions(draft),
        suppressed_rows=0 if draft.synthetic else table.rows - after.rows,
        suppressed_people=0 if draft.synthetic else table.people_among(~recoding.groups.kept),
        sha256=sha256(written),
        seeded=draft.seed is not None,
        linked=measured.linked,
        accounts=recoding.accounts,
        method_figures=recoding.figures,
        notes=(*recoding.notes, *_warnings(draft)),
    )
    return summary_of(found), measured, released


def _checked(draft: Draft, read: Read) -> Measured:
    measured = measure(read, draft.spec, draft.kind, draft.people().select("released_row", "person"))
    require_holding(measured.checks)
    return measured


def _after(draft: Draft, measured: Measured, bands: list[Bands]) -> tuple[Measured, Table, Assessment]:
    released = released_table(measured.whole, draft.spec, draft.table, None if draft.synthetic else draft.rows)
    bands = [] if draft.synthetic else bands  # Made-up rows belong to no band of real patients.
    groups = rank_labels(measured.whole[GROUP]) if draft.kind == "anatomy" else None
    origin = draft.rows if draft.table is draft.whole else draft.sample[draft.rows]
    return measured, released, assess_table(released, [column.take(origin, released) for column in bands], groups)


def _costs(
    draft: Draft, bands: list[Bands]
) -> tuple[list[float], Utility, tuple[SubgroupCost, ...], dict[str, Falsified]]:
    table, recoding = draft.table, draft.recoding
    if draft.synthetic:
        return [], synthetic_measures(table, recoding), (), {}
    if not table.quasi:
        return [], Utility((), None, None, 1.0, None, None), (), {}
    sampled = bands if table is draft.whole else [column.take(draft.sample, table) for column in bands]
    costs = costs_of(table, recoding, sampled)
    utility = survey_measures(table, costs.survey, usefulness(table, recoding))
    fairness = subgroup_costs(table, costs, sampled)
    return costs.losses.tolist(), utility, fairness, find_falsified(table, costs.survey, fairness)


def _contradictions(draft: Draft) -> tuple[Contradiction, ...]:
    return tuple(Contradiction(*broken) for broken in count_broken_relations(draft.table, draft.recoding))


def _warnings(draft: Draft) -> Iterator[str]:
    if labelled := value_labels(draft, draft.spec.privacy.k):
        yield f"The dictionary labels the codes of {quoted(labelled)}; output.value_labels = false prevents that."
    yield from identifiers_released(draft.table.cells.drop(*draft.recoding.columns), draft.spec)
