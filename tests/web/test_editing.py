"""A decision changes what it must, and undoing it gives back all that was set aside."""

import pytest

import cohortveil
from cohortveil import Spec
from cohortveil.methods import METHODS
from cohortveil.web.editing import with_context, with_method, with_outcome, with_role

from helpers.support import cohort, cohort_spec

DATED = {
    "roles": {"person": "who", "quasi": ["age"], "facts": ["dx", "day"], "keep": ["died", "cost"]},
    "columns": {"who": {"action": "code"}, "dx": {"hierarchy": "dx.csv", "weight": 2}, "day": {"action": "days"}},
    "privacy": {"k": 25, "knows": 2},
    "task": {"target": "died", "positive": ["yes"], "exclude": ["cost"]},
}


def test_a_column_that_is_left_out_takes_no_action_with_it():
    values = cohort_spec({"allow_linked_rows": True}) | {"columns": {"who": {"action": "code"}, "age": {"weight": 2}}}
    spec = with_role(Spec.from_dict(values), ["who", "age"], "identifier", {})
    assert list(cohortveil.anonymize(cohort(0), spec).data.columns) == [
        "row",
        "dose",
        "sex",
        "place",
        "dx",
        "flag",
        "cost",
    ]


@pytest.mark.parametrize("role", ["identifier", "keep", "both", "quasi"])
def test_a_role_and_back_loses_no_setting(role):
    spec, shelf = Spec.from_dict(DATED), {}
    back = with_role(with_role(spec, ["dx", "day"], role, shelf), ["dx", "day"], "facts", shelf)
    assert (back.columns, back.privacy) == (spec.columns, spec.privacy)


def test_dates_stay_moved_and_the_pseudonym_ends_when_the_facts_are_kept():
    spec = with_role(Spec.from_dict(DATED), ["dx", "day"], "keep", {})
    assert (spec.column("day").action, spec.column("who").action, spec.privacy.knows) == ("days", None, None)


def test_another_method_names_the_rules_that_it_sets_aside_and_they_come_back():
    given, shelf = Spec.from_dict(cohort_spec({"k": 25, "l": 2, "l_kind": "entropy"}, permute=True)), {}
    spec, dropped = with_method(given, "synthetic", shelf)
    assert dropped == ["k", "l", "permute"] and spec.privacy.rules == ("epsilon", "max_rows_per_person")
    back = with_method(spec, given.method.name, shelf)[0]
    assert (back.privacy, back.method) == (given.privacy, given.method)


def test_a_preset_goes_with_its_k_and_facts_need_a_method_that_protects_them():
    spec, dropped = with_method(
        Spec.from_dict({"roles": {"quasi": ["age"]}, "privacy": {"preset": "public"}}), "laplace", {}
    )
    assert dropped == ["k"] and spec.privacy.rules == ("epsilon",)
    with pytest.raises(cohortveil.BadInput, match="cannot protect facts"):
        with_method(Spec.from_dict(DATED), "mdav", {})


def test_another_outcome_keeps_the_predictors_left_out():
    given, shelf = Spec.from_dict(DATED), {}
    other = with_outcome(with_outcome(given, None, shelf), "dx", shelf)
    assert (other.task.exclude, other.task.positive) == (("cost",), None)
    assert with_outcome(other, "died", shelf).task == given.task


def test_an_agreement_starts_from_certainty_and_a_public_file_never_lowers_the_rule():
    assert with_context(Spec.from_dict(DATED), "agreement", {}).context.chance_of_attempt == 1
    assert with_context(Spec.from_dict(DATED), "public", {}).privacy.k == 25
    weak = with_context(Spec.from_dict(DATED | {"privacy": {"k": 3}}), "public", {})
    assert (weak.privacy.k, weak.knows) == (11, 2)


def test_every_method_has_a_description():
    assert all(len(method.offer[1]) > 20 for method in METHODS.values())


def test_no_role_turns_moved_dates_into_true_ones():
    with pytest.raises(cohortveil.BadInput, match="true dates"):
        with_role(Spec.from_dict(DATED), ["day"], "sensitive", {})


def test_a_standards_blank_column_and_a_public_k_survive_a_detour():
    given = {"roles": {"quasi": ["age"], "identifier": ["site"]}, "columns": {"site": {"action": "blank"}}}
    spec, shelf = Spec.from_dict(given | {"privacy": {"k": 3}}), {}
    assert with_role(with_role(spec, ["site"], "keep", shelf), ["site"], "identifier", shelf).columns == spec.columns
    public = with_context(with_method(spec, "laplace", shelf)[0], "public", shelf)
    assert with_method(public, "cluster", shelf)[0].privacy.k == 11
