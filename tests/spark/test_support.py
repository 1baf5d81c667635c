"""Spark refuses every key that it does not list. These need no Java."""

import pytest
from pydantic import create_model

from cohortveil import BadInput, Spec
from cohortveil.spark import support
from cohortveil.spec import Plan, Privacy

ROLES = {"quasi": ["age"], "keep": ["cost"]}


@pytest.mark.parametrize("supported", [support.ASSESS, support.RELEASE, support.VERIFY])
def test_a_key_that_is_added_later_is_refused(supported):
    later = create_model("Later", __base__=Privacy, later=(int, 0))
    spec = create_model("LaterSpec", __base__=Spec, privacy=(later, ...))
    assert support.plan_supported(spec.from_dict({"roles": ROLES, "privacy": {"k": 2}}), supported).privacy.k == 2
    with pytest.raises(BadInput, match=r"privacy\.later: is not supported on Spark"):
        support.plan_supported(spec.from_dict({"roles": ROLES, "privacy": {"k": 2, "later": 1}}), supported)


def test_a_kept_columns_top_is_not_dropped_in_silence():
    plan = Plan.of(Spec.from_dict({"roles": ROLES, "columns": {"age": {"top": 90}, "cost": {"top": 100}}})).first
    with pytest.raises(BadInput, match=r"columns\.cost\.top"):
        support.require_kept_as_written(plan)
