"""Forwarded pages, read by someone who wants a small count or one patient's value back."""

import re
from collections import defaultdict
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortveil
from cohortveil.attacks.rates import estimate_rates
from cohortveil.attacks.results import Attack, Attacks, BandRates
from cohortveil.report import comparison
from cohortveil.report import release as html
from cohortveil.spec.plan import Plan
from cohortveil.text.mask import Mask, note, share

from helpers.pages import text_of

FEW = range(1, 11)
FACTS = {"created": "2026-01-01", "input_sha256": None, "software": {}}


def recovered(page_for):
    """The counts of 1 to 10 that someone can tell for sure, who knows everything else and how the page is made."""
    counts = defaultdict(list)
    for count in FEW:
        counts[page_for(count)].append(count)
    return [alike[0] for alike in counts.values() if len(alike) == 1]


@given(st.lists(st.integers(0, 90), max_size=12))
def test_no_two_exact_counts_differ_by_a_few(counts):
    exact = [0, *(shown for shown in map(Mask(), counts) if shown.exact)]
    assert not any(int(first) - int(second) in FEW for first, second in permutations(exact, 2))


@given(st.lists(st.integers(0, 90), max_size=6), st.integers(0, 100))
def test_a_masked_count_could_be_any_of_five_and_its_words_are_true(earlier, count):
    def seen(count):
        shown = Mask(*earlier)(count)
        return str(shown), int(shown), str(shown / 200)

    if not Mask(*earlier)(count).exact:
        assert sum(seen(other) == seen(count) for other in range(120)) >= 5
        side, near = re.fullmatch(r"(?:just )?(\w+) (?:than )?(\d+)", seen(count)[0]).groups()
        assert (count - int(near)) * (1 if side == "over" else -1) in FEW


@pytest.mark.parametrize("whole", [11, 23, 24, 25, 47, 48, 59, 60, 119, 120, 599, 1200, 12_000, 100_000])
def test_a_share_does_not_tell_a_few_from_none_or_all_but_a_few_from_all(whole):
    def seen(part):
        return str(share(part, whole)), float(share(part, whole))

    assert {seen(part) for part in range(11)} == {seen(0)}
    assert {seen(whole - part) for part in range(11)} == {seen(whole)}


@given(st.integers(24, 20_000), st.floats(0, 1))
def test_a_share_is_true(whole, at):
    part = round(at * whole)
    text, true = str(share(part, whole)), 100 * part / whole
    numbers = [float(number) for number in re.findall(r"[\d.]+", text)]
    if text[0] in "<>":
        assert (true < numbers[0]) if text[0] == "<" else (true > numbers[0])
    else:
        slack = 0 if len(numbers) == 2 else 0.05 if "." in text else 0.5
        assert numbers[0] - slack - 1e-9 <= true <= numbers[-1] + slack + 1e-9


def test_a_tally_in_a_note_is_masked():
    assert (
        note("Cells moved to the bound: 3. Left out: 31.")
        == "Cells moved to the bound: fewer than 11. Left out: about 30."
    )


def wards(rare):
    """400 patients, of whom `rare` are in a ward of their own."""
    ward = ["CANARY7"] * rare + ["east"] * (200 - rare) + ["west"] * 200
    return pl.DataFrame({"ward": ward, "sex": ["F", "M"] * 200})


def wards_spec(**more):
    return {"roles": {"quasi": ["ward", "sex"]}, "privacy": {"k": 11, "max_suppression": 0.1}, **more}


def test_the_release_report_does_not_give_back_a_few_suppressed_patients():
    def page_for(count):
        # The researcher's file is the same each time, and the officer may have it.
        frame = pl.concat([wards(0), pl.DataFrame({"ward": ["CANARY7"] * count, "sex": ["F"] * count})])
        made = cohortveil.anonymize(frame, wards_spec(method={"name": "lattice"}), seed=1)
        assert made.suppressed_rows == count
        page = html.render(Plan.of(made.spec), made.summary, FACTS, {"share/data.csv": ""})
        assert "CANARY7" not in page
        return page

    assert recovered(page_for) == []


def test_the_same_reader_recovers_every_count_from_the_exact_figures():
    assert recovered(lambda count: str(cohortveil.assess(wards(count), wards_spec()).to_dict())) == list(FEW)


def test_an_assessment_in_a_notebook_does_not_give_back_a_few_at_risk():
    def page_for(count):
        frame = pl.DataFrame({"ward": ["CANARY7"] * count + ["east"] * (400 - count), "sex": ["F"] * 400})
        return cohortveil.assess(frame, wards_spec())._repr_html_()

    assert recovered(page_for) == []


@pytest.mark.parametrize("targets", [30, 200, 2000])
@pytest.mark.parametrize("failures", [False, True])
def test_the_attacks_page_does_not_give_back_a_few_successes_or_failures(targets, failures):
    spec = cohortveil.Spec.from_dict(wards_spec())

    def page_for(count):
        found = estimate_rates((np.arange(targets) < count) ^ failures)
        band = BandRates(**estimate_rates(np.arange(targets - count) >= 0), column="sex", band="F")
        attack = Attack(**found, name="linkage", secret=None, knows="", control_is="", subgroups=(band,))
        return html.render_attacks(spec, Attacks((attack,), (), (), (), None, (), (), "", False))

    assert recovered(page_for) == []


@pytest.mark.slow
def test_a_comparison_does_not_give_back_a_few_at_risk():
    spec = wards_spec(compare={"methods": ["lattice"], "k": [11]})

    def page_for(count):
        frame = pl.concat([wards(0), pl.DataFrame({"ward": ["CANARY7"] * count, "sex": ["F"] * count})])
        page = comparison.render(cohortveil.compare(frame, spec))
        assert "CANARY7" not in page
        return re.sub(r"(clip|gradient_)\d+", "", page)

    assert recovered(page_for) == []


@given(st.integers(0, 10**6), st.integers(30, 900), st.sampled_from([0.01, 1, 1000]))
def test_no_band_names_a_value_that_few_have_or_an_extreme(seed, rows, scale):
    values = np.random.default_rng(seed).lognormal(3, 0.5, rows) * scale
    found = cohortveil.assess(pl.DataFrame({"age": values}), {"roles": {"quasi": ["age"]}})
    names = [group.band for group in found.subgroups]
    edges = [float(edge) for edge in re.findall(r"[\d.]+", " ".join(name.replace(",", "") for name in names))]
    assert len(set(names)) == len(names)
    assert all(values.min() < edge < values.max() and np.abs(values - edge).min() > 1e-9 * scale for edge in edges)


def test_an_edge_is_rounded_and_a_common_minimum_is_not_named():
    age = np.linspace(18.04199, 101.84796, 2000)
    frame = pl.DataFrame({"age": age, "stays": [7] * 1200 + [8] * 400 + [9] * 400})
    found = cohortveil.assess(frame, {"roles": {"quasi": ["age", "stays"]}})
    assert [group.band for group in found.subgroups] == [
        *("up to about 39", "over about 39, up to about 81", "over about 81"),
        *("lowest values", "middle values, up to 8", "over 8"),
    ]


def test_no_age_of_a_real_patient_is_in_the_report(public, tmp_path):
    spec = {"roles": {"quasi": ["age", "sex", "race"], "identifier": ["*"]}, "privacy": {"k": 11}}
    data = public("support2/support2.csv.gz")
    cohortveil.release(data, spec, tmp_path / "out")
    said = set(re.findall(r"\d+\.\d{3,}", text_of((tmp_path / "out/evidence/report.html").read_text("utf-8"))))
    ages = {float(age) for age in cohortveil.read(data, spec).cells["age"]}
    assert not ages & set(map(float, said))
