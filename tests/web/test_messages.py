"""The library's messages as the page gives them."""

import pytest

from cohortveil import BadInput
from cohortveil.web.messages import reword, say


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ('Give the column type = "category".', "Give the column “Kind of values: Categories”."),
        (
            "Set header_line under [input].",
            "Set “Line with the column names” under “If the file is not read correctly”.",
        ),
        ("Leave them out with drop_unmatched = true.", "Leave them out with “Leave out the rows of unknown patients”."),
        (
            'Use action = "days", or a smaller max_shift_days.',
            "Use “Dates: As days”, or a smaller “Longest shift, in days”.",
        ),
        ("List it under identifier. Or add --force.", "List it under “Leave out”."),
        ('"header_line" in footer_rows.csv needs k = 11.', '"header_line" in footer_rows.csv needs k = 11.'),
    ],
)
def test_a_setting_goes_by_its_label(given, wanted):
    assert reword(given) == wanted


def test_a_place_in_the_spec_becomes_a_table_and_a_column():
    error = BadInput("is too wide.", where="the spec, tables.stays.columns.age.widths")
    assert say(error) == 'Table "stays", column "age", “Widths of the bands”: is too wide.'
