"""The settings that the page has a control for, in the steward's words. Messages name them by the same labels."""

from typing import Any, NamedTuple


class Control(NamedTuple):
    kind: str
    """How its text is read: whole, number, percent, numbers, lines, text, date, flag or choice."""
    label: str
    hint: str = ""
    need: str = ""
    """What to say when a value is refused."""
    options: tuple[tuple[Any, str], ...] = ()


def _choice(label: str, options: dict[Any, str], hint: str = "", need: str = "") -> Control:
    return Control("choice", label, hint, need, tuple(options.items()))


_WHOLE, _COUNT = "Enter a whole number of 1 or more.", "Enter a whole number, or 0 for none."
_PERCENT, _YES_OR_NO = "Enter a percentage from 0 to 100.", {True: "Yes", False: "No"}
_HIDDEN = {"read": "Read them", "skip": "Skip them"}
_END = "Enter a number. The lowest must not be above the highest, and neither goes with a hierarchy of your own."

ROLES = {
    "identifier": ("Leave out", "It names the patient, or is not needed."),
    "person": (
        "Patient number",
        "Says whose row it is, so that patients are counted. It is never released as written.",
    ),
    "key": ("Key", "Joins tables, as a visit's number does. It is replaced by a pseudonym."),
    "quasi": ("Quasi-identifier", "What others could know, such as age. Blurred until people look alike."),
    "facts": ("Fact", "What someone might know, such as a length of stay. Made vaguer where it is rare."),
    "sensitive": ("Sensitive", "What nobody must link to a patient, such as an outcome. Released as written."),
    "both": ("Sensitive, and a fact", "Sensitive, and made vaguer where it is rare."),
    "keep": ("Keep as written", "Released unchanged and unprotected."),
}

SECTIONS = {"input": "If the file is not read correctly", "columns": "How it is read"}

CONTROLS: dict[str, dict[str, Control]] = {
    "input": {
        "sheet": Control("text", "Sheet of a workbook"),
        "member": Control("text", "File within a zip"),
        "header_line": Control("whole", "Line with the column names", need=_WHOLE),
        "label_rows": Control("whole", "Rows of labels under the names", need=_COUNT),
        "footer_rows": Control("whole", "Rows of notes at the foot", need=_COUNT),
        "encoding": Control("text", "Encoding", "Such as cp1252."),
        "separator": _choice("Between the cells", {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}),
        "subtotals": _choice("It has rows of totals", _YES_OR_NO),
        "rows_are_patients": _choice("Each row is a patient's, not a count", {True: "Yes"}),
        "row_names": _choice("Each row starts with a name of its own", _YES_OR_NO),
        "hidden_rows": _choice("Hidden rows", _HIDDEN),
        "hidden_columns": _choice("Hidden columns", _HIDDEN),
        "precision": _choice("A sheet's numbers", {"stored": "As stored", "shown": "As shown"}),
        "labels": _choice("Read codes as their labels", _YES_OR_NO),
        "drop_duplicates": _choice("Leave out repeated rows", {True: "Yes"}),
    },
    "columns": {
        "type": _choice(
            "Kind of values",
            {"number": "Numbers", "category": "Categories", "ordinal": "Ranks", "date": "Dates"},
            need="Its hierarchy or another of its settings needs the present kind. Remove that first.",
        ),
        "format": Control("text", "Form of its dates", "Such as %d/%m/%Y.", "Only dates have one."),
        "decimal": _choice("Decimal mark", {".": "Point", ",": "Comma"}, need="Only numbers have one."),
        "order": Control("lines", "Ranks in order", "One on each line, lowest first.", "List each rank once."),
        "missing": Control("lines", "Marks for a blank", "One on each line, such as NA."),
        "weight": Control("number", "Importance", "Above 1 spares it, at the others' cost.", "Enter a number above 0."),
        "contains": _choice(
            "It holds",
            {"nothing-identifying": "Nothing identifying", "zip": "ZIP codes", "date": "Dates", "age": "Ages"},
            "On your word. The last three are for Safe Harbor.",
        ),
        "values": Control("lines", "Every value", "One on each line."),
        "bounds": Control(
            "numbers",
            "Lowest and highest",
            "As in 0, 120, or 2015-01-01, 2024-12-31.",
            "Enter two numbers or two dates, the lowest first.",
        ),
        "widths": Control(
            "numbers",
            "Widths of the bands",
            "Narrowest first, as in 5, 10, 20. For dates they are years.",
            "Enter numbers above 0, each a multiple of the one before. They go with no hierarchy of your own.",
        ),
        "bottom": Control("number", "Pool everything below", need=_END),
        "top": Control("number", "Pool everything from", need=_END),
    },
    "tables": {"drop_unmatched": Control("flag", "Leave out the rows of unknown patients")},
    "privacy": {
        "k": Control(
            "whole",
            "How many people must look alike (k)",
            "Higher is safer, and loses more detail. 11 is a common choice.",
            "Enter a whole number of 2 or more.",
        ),
        "knows": Control(
            "whole",
            "How many facts someone may know",
            "A neighbour may know one. Take 2 for a public file. Each further one costs much detail.",
            "Enter 1, 2 or 3.",
        ),
        "epsilon": Control(
            "number", "Privacy budget (ε)", "Lower is safer, and adds more noise.", "Enter a number above 0."
        ),
        "l": Control(
            "number",
            "Different sensitive values in each group (l)",
            "2 stops a group from sharing one diagnosis.",
            _WHOLE,
        ),
        "t": Control(
            "number",
            "Furthest that a group may be from the whole (t)",
            "From 0 to 1, in its sensitive values.",
            "Enter a number from 0 to 1.",
        ),
        "no_homogeneity": Control("flag", "No crowd may share one sensitive value"),
        "max_rows_per_person": Control(
            "whole", "Rows used of each patient", "The others are left out. More rows need more noise.", _WHOLE
        ),
        "max_suppression": Control(
            "percent",
            "Patients who may be left out (%)",
            "Leaving out a few unusual ones can save detail for the rest.",
            _PERCENT,
        ),
        "max_overall_risk": Control(
            "percent",
            "Highest overall risk that you accept (%)",
            "9 is usual. Groups then grow from k until it is met, so k can be as low as 2.",
            "Enter a percentage above 0, and a k of 2 or more.",
        ),
        "max_shift_days": Control(
            "whole", "Longest shift, in days", "Each patient loses this many days at the extract's ends.", _WHOLE
        ),
        "allow_linked_rows": Control(
            "flag", "Accept that histories single patients out", "This gives up the promise on whole patients."
        ),
    },
    "context": {
        "attempt": Control(
            "percent",
            "How likely is the recipient to try to identify someone? (%)",
            "Your judgement of their motives and safeguards. It counts as certain until you say.",
            _PERCENT,
        ),
        "prevalence": Control(
            "percent",
            "How many people near the recipient are such patients? (%)",
            "It gives the chance of recognizing an acquaintance.",
            _PERCENT,
        ),
        "breach": Control(
            "percent",
            "How likely is the file to get out? (%)",
            "27 comes from an old survey.",
            "Enter a percentage up to 100. For one under 27, first say why this protection is enough.",
        ),
    },
    "release": {
        "recipient": Control("text", "Who will receive it"),
        "purpose": Control("text", "What it is for"),
        "reason": Control(
            "text",
            "Why this protection is enough",
            "The privacy officer is told to ask for this.",
            "A reason is needed while the file is under 27% likely to get out.",
        ),
        "review_by": Control("date", "Review by", need="Enter a whole date that has not passed."),
    },
    "compare": {
        "methods": Control("lines", "Methods", need="Tick at least one."),
        "k": Control("numbers", "Values of k", "With commas between them.", "Enter whole numbers, as in 5, 11."),
        "knows": Control("numbers", "Numbers of facts known", "With commas between them.", "Enter 1, 2 or 3."),
        "epsilon": Control("numbers", "Values of ε", "With commas between them.", "Enter numbers above 0."),
    },
    "sign": {
        "by": Control("text", "Name of the signer"),
        "role": Control("text", "Role of the signer"),
        "note": Control("text", "Conditions"),
        "review_by": Control("date", "Look at it again by", need="Enter a whole date that has not passed."),
    },
}


def control_at(keys: list[str]) -> Control | None:
    """For the keys that lead to a setting, in the first table or a linked one."""
    section = "columns" if keys[-3:-2] == ["columns"] else keys[0]
    return CONTROLS.get(section, {}).get(keys[-1])
