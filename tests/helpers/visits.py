"""The demo's columns."""

QUASI = ["age", "ward"]
