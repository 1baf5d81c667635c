"""CPIQ and its maximum-entropy extension, against worked values."""

from pathlib import Path

import pytest

import cohortveil
from cohortveil.jobs.consent import write_example


@pytest.fixture
def example(tmp_path):
    """The shipped example with some of its text changed."""
    folder = write_example(tmp_path / "example").parent

    def changed(changes, name="consent.toml"):
        text = (folder / name).read_text("utf-8")
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new)
        (folder / "changed.toml").write_text(text)
        return folder / "changed.toml"

    return changed


def test_the_worked_values(cli, example):
    found = cli("consent", "--example", "new", "--json").json["cpiq"]
    figures = [found[key] for key in ("acceptance", "leak_risk", "publication_risk", "total_risk", "score")]
    assert figures == pytest.approx([0.8, 0.05, 0.2, 0.24, 77])
    for changes, score in (({"gdpr_like = true": "gdpr_like = false"}, 20), ({"\ns = 2": "\ns = 1"}, 76)):
        assert cohortveil.score_consent(example(changes)).cpiq.score == pytest.approx(score)
    assert {term["symbol"] for term in found["terms"] if term["source"] == "ours"} == {"AF", "DLP", "PF", "GNF", "s"}


def test_what_would_change_the_score_does(cli, example):
    best = cohortveil.score_consent(example({})).cpiq.changes[0]
    changed = cohortveil.score_consent(example({"publishes = true": "publishes = false"})).cpiq
    assert (best.change, best.score) == ("The study publishes no data", changed.score)
    assert "The largest risk comes from the data that the study publishes." in cli("consent", example({})).out


def test_what_is_unstated_counts_as_the_worst(cli, example):
    for changes in ({"stored = { k = 11, l = 4 }": ""}, {'resources = ["diagnosis", "medication"]': ""}):
        assert cohortveil.score_consent(example(changes)).cpiq.stored_exposure == 1
        assert cli("consent", example(changes), "--page", f"{len(str(changes))}.html").status == 0
    assert cohortveil.score_consent(example({'"permit"': '"deny"'})).cpiq is None


@pytest.mark.parametrize(
    ("patient", "exposure", "size"), [('"C22"', 0.0726, 1), ('"C50.9"', 1, 1), ('"C50"\nadded = 3', 0.5246, 3)]
)
def test_adding_a_patient(example, patient, exposure, size):
    found = cohortveil.score_consent(example({'"C22"': patient}, "extension.toml"))
    assert (found.extension.exposure, found.extension.group_size) == (pytest.approx(exposure, abs=5e-5), size)
    assert found.cpiq.total_risk == pytest.approx(1 - (1 - 0.1 * exposure) * (1 - exposure), abs=1e-4)


def test_the_papers_direction_by_age_and_region(example, tmp_path):
    """The rates by age and region are synthetic."""
    with (tmp_path / "example/incidence.csv").open("a") as table:
        table.write("C50,F,0-59,,20\nC50,F,60+,,250\nC50,F,0-59,north,5\n")

    def exposure(more):
        return cohortveil.score_consent(example({'"C22"': f'"C50"\n{more}'}, "extension.toml")).extension.exposure

    assert exposure('age = 40\nregion = "North"') < exposure("age = 59.5") < exposure("age = 70\nadded = 3")
    assert exposure("age = 70\nadded = 3") < exposure("age = 70") == 1


def test_the_patients_page_does_not_depend_on_anyone_else(example, tmp_path):
    file = example({}, "extension.toml")
    first = cohortveil.score_consent(file, page=tmp_path / "a.html")
    (tmp_path / "example/cohort.csv").write_text("code,sex\nC15,female\n")
    second = cohortveil.score_consent(file, page=tmp_path / "b.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert first.cpiq.score != second.cpiq.score and page == (tmp_path / "b.html").read_text("utf-8")
    assert "77 out of 100" in page and "At worst, your score would be <strong>20</strong>" in page


def test_the_chart_names_no_diagnosis_and_no_file_is_replaced(cli, example):
    file = example({}, "extension.toml")
    assert cli("consent", file, "--chart", "chart.html").status == 0
    chart = Path("chart.html").read_text("utf-8")
    assert all(word in chart for word in ("<svg", "Before", "After", "Uniform")) and "C22" not in chart
    assert cli("consent", file, "--page", "page.html", "--out", "chart.html").status == 2
    assert Path("chart.html").read_text("utf-8") == chart and not Path("page.html").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version = 1": "version = 2"}, "a later cohortveil"),
        ({"resources =": "resorces ="}, 'Did you mean "resources"?'),
        ({"rating = 0.5": "rating = 5"}, "preferences.personal_benefit.rating"),
        ({"end = 2035-12-31": "end = 2001-01-01"}, "end should not be before start"),
        ({"end = 2035-12-31": 'end = "CANARY"'}, "policy.end: should be a date"),
        ({'"example-1"': "CANARY"}, "line 5"),
        ({'"C22"': '"CANARY"'}, "no line of the incidence table"),
    ],
)
def test_a_bad_file_is_located_but_not_quoted(cli, example, changes, words):
    outcome = cli("consent", example(changes, "extension.toml"))
    assert outcome.status == 2 and words in outcome.err and "CANARY" not in outcome.err
