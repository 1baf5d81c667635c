"""Where a table starts and ends."""

import pytest

import cohortveil


def test_a_column_called_na_does_not_make_the_title_the_header(tmp_path):
    rows = "".join(f"m{at},{20 + at},F,{130 + at % 9},4\n" for at in range(60))
    (tmp_path / "data.csv").write_text("Renal clinic 2024,,,,\nmrn,age,sex,Na,K\n" + rows, "utf-8")
    found = cohortveil.init(tmp_path / "data.csv")
    assert (found.rows, [column.name for column in found.columns]) == (60, ["mrn", "age", "sex", "Na", "K"])


@pytest.mark.parametrize(
    ("header", "row", "last"),
    [
        ("id,dx,age,sex", "P{},asthma,40,F", "P99,malignant neoplasm of pancreas,,"),
        ("name,age,sex", "Name{},40,F", "†John Smith,97,M"),
        ("name,age,sex", "Name{},40,F", "Confidential,97,M"),
        ("procedure,age,sex", "Partial,40,F", "Total,97,"),
        ("ward,age,flag", "w,40,{}", ",97,190"),
    ],
)
def test_a_last_patient_is_never_taken_for_a_footer(tmp_path, header, row, last):
    (tmp_path / "data.csv").write_text("\n".join([header, *(row.format(at) for at in range(20)), last, ""]), "utf-8")
    found = cohortveil.assess(tmp_path / "data.csv", {"roles": {"quasi": ["age"], "identifier": ["*"]}})
    assert (found.rows, found.k) == (21, 1)
