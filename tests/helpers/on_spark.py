"""Marks a test that needs Spark."""

import pytest

slow = [pytest.mark.slow, pytest.mark.xdist_group("spark")]


def on_spark(test):
    return slow[0](slow[1](pytest.mark.usefixtures("spark")(test)))
