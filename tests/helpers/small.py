"""A small table and its spec."""

from helpers.support import cohort

DATA = cohort(0).write_csv()
SPEC = """
[roles]
person = "who"
identifier = ["cost"]
quasi = ["age", "dose", "sex", "place"]
sensitive = ["dx"]
keep = ["*"]
[privacy]
k = 4
l = 2
"""
