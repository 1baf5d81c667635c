"""What already meets the rule is not blurred."""

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.methods import METHODS

from helpers.visits import QUASI

GROUPING = [name for name, method in METHODS.items() if method.needs == "k"]


def crowds(seed, strays=0):
    """Classes of 6 to 40 people with both diagnoses and repeated visits, and some people who are alone."""
    rng = np.random.default_rng(seed)
    sizes = np.r_[rng.integers(6, 40, 12), np.ones(strays, int)]
    of_person = np.repeat(np.arange(len(sizes)), sizes)
    who = np.repeat(np.arange(len(of_person)), rng.integers(1, 3, len(of_person)))
    ages = np.r_[30 + np.arange(12) // 3, 80 + np.arange(strays)]
    columns = {"who": who, "age": ages[of_person[who]], "ward": np.array(list("abc"))[of_person[who] % 3]}
    return pl.DataFrame(columns | {"dx": np.array(["flu", "gout"])[who % 2]}).with_row_index("row").cast(pl.String)


def release(frame, privacy, columns=None, **method):
    roles = {"person": "who", "quasi": QUASI, "sensitive": ["dx"], "keep": ["row"]}
    columns = {"row": {"contains": "nothing-identifying"}, **(columns or {})}
    return cohortveil.anonymize(frame, {"roles": roles, "columns": columns, "privacy": privacy, "method": method})


def changed(made, frame):
    return made.data.join(frame, on=["row", *QUASI], how="anti").height


@pytest.mark.parametrize("name", GROUPING)
def test_a_table_that_meets_its_rule_is_left_as_it_is(name):
    frame = crowds(0)
    for privacy in ({"k": 5}, {"k": 6, "l": 2, "max_average_risk": 0.1, "max_suppression": 0.1}):
        made = release(frame, privacy, name=name)
        assert (changed(made, frame), made.suppressed_rows, made.loss) == (0, 0, 0)
        assert made.after.average_risk == pytest.approx(made.before.average_risk)


def test_only_the_rows_that_strays_need_are_blurred():
    for seed in range(3):
        frame = crowds(seed, strays=5)
        made = release(frame, {"k": 5, "l": 2}, effort="fast")
        assert changed(made, frame) <= frame.filter(pl.col("age") >= "80").height
        assert made.after.average_risk < made.before.average_risk


def test_what_was_asked_for_in_its_own_right_is_still_done():
    frame = crowds(1).with_columns(pl.col("age").replace("33", "97"))
    assert "90+" in release(frame, {"k": 5}, {"age": {"hierarchy": "age"}}).data["age"]
    assert "97" not in release(frame, {"k": 5}, {"age": {"top": 80}}, name="mdav").data["age"]
    assert release(frame, {"k": 5}, name="mo-obam", clusters=2, particles=4, iterations=2).after.classes <= 2
    assert release(frame, {"k": 5, "max_average_risk": 0.02}, effort="fast").after.average_risk <= 0.02
