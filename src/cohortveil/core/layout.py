"""The files of a release folder. A stored format, version 1."""

FOLDER_VERSION = 1

DATA = "share/data.csv"
DICTIONARY = "share/dictionary.md"
MANIFEST = "evidence/manifest.json"
REPORT = "evidence/report.html"
SPEC = "evidence/spec.toml"
SUMMARY = "evidence/summary.json"
PEOPLE = "private/rows.csv"
SEED = "private/seed.txt"
