"""Summing up a one-to-many table."""

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.utility.encode import Encoder
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.summaries import Pairs, Vocabulary, summarize_codes, summarize_numbers


def summarize(true, written, rows):
    spec = {"roles": {"quasi": ["sex"], "facts": ["dx"]}, "columns": {"dx": {"hierarchy": "icd9"}}}
    table = cohortveil.read(pl.DataFrame({"dx": true, "sex": "F"}), spec)
    vocabulary = Vocabulary.of(table.facts[0], table.hierarchies["dx"])
    labels = vocabulary.read(pl.Series(written), pl.Series(true), table.facts[0].codes)
    return vocabulary, summarize_codes(Pairs(max(rows) + 1, np.array(rows), np.arange(len(rows))), labels, vocabulary)


def test_exact_and_broadened_codes_meet_above_and_a_star_stands_alone():
    true, written = ["250.1", "250.2", "410.1", "428.0", "", "V57.1"], ["250.1", "250", "390-459", "*", "", "V57.1"]
    vocabulary, found = summarize(true, written, [0, 1, 2, 2, 3, 0])
    present = found.read(np.arange(len(vocabulary.labels))).T == 1
    assert [set(vocabulary.labels.filter(row)) for row in present] == [
        {"250.1", "250", "250-259", "240-279", "V57.1", "V57", "V50-V59", "V01-V91"},
        {"250", "250-259", "240-279"},
        {"390-459", "*"},
        set(),
    ]


def test_which_codes_are_inputs_is_learnt_from_the_training_rows_alone():
    codes = ["250.1"] * 3 + ["410.1"] * 3 + ["V57.1"] * 20
    sheet = Sheet({}, {}, np.arange(26), None, summaries={"dx": summarize(codes, codes, list(range(26)))[1]})
    inputs = Encoder.fit(sheet.take(np.arange(6)), ["dx"])(sheet)
    assert inputs.tolist() == [[1, 0]] * 3 + [[0, 1]] * 3 + [[0, 0]] * 20


def test_each_tests_results_are_summed_up_apart():
    pairs, values = Pairs(3, np.array([0, 0, 0, 1, 1]), np.arange(5)), np.array([0, 4, 90, np.nan, 70.0])
    found = summarize_numbers(pairs, values, np.array([0, 0, 1, 0, 1]), 2).read(np.arange(6)).T
    none = [np.nan] * 3
    assert found == pytest.approx(np.array([[2, 0, 4, 90, 90, 90], [*none, 70, 70, 70], none * 2]), nan_ok=True)
