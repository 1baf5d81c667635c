"""The rules and methods that many tests run through."""

import cohortveil
from cohortveil.methods import METHODS

from helpers.support import cohort_spec

QUICK = {"cluster": {"effort": "fast"}}
GROUPING = [name for name, method in METHODS.items() if method.needs == "k"]
RULES = {
    "k": ({}, ["dx"]),
    "distinct l": ({"l": 2}, ["dx", "flag"]),
    "entropy l": ({"l": 2.2, "l_kind": "entropy"}, ["dx"]),
    "recursive l": ({"l": 2, "l_kind": "recursive", "c": 2.5}, ["dx"]),
    "t": ({"t": 0.25}, ["dx", "cost"]),
    "k,e": ({"e": 150}, ["cost"]),
    "no homogeneity": ({"no_homogeneity": True}, ["flag", "dx"]),
    "l, t and suppression": ({"l": 2, "t": 0.4, "max_suppression": 0.1}, ["dx"]),
}


def run(name, frame, privacy, sensitive=("dx",), **method):
    return cohortveil.anonymize(frame, cohort_spec(privacy, sensitive, name=name, **QUICK.get(name, {}), **method))
