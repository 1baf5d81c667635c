"""Follows a page of the manual as a reader would."""

import re
import shlex
from pathlib import Path

from helpers.support import ROOT

DOCS = ROOT / "docs"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def follow(page, run):
    """Saves its specs, gives each of its commands to `run`, and looks for its output in what that returns."""
    printed = ""
    for language, body in blocks(page):
        if language == "toml" and (asked := re.match(r"# (Save as|Add to the end of) (\S+)", body)):
            with Path(asked[2]).open("w" if asked[1] == "Save as" else "a", encoding="utf-8") as spec:
                spec.write(body)
        elif language == "sh":
            commands = (shlex.split(line, comments=True) for line in body.splitlines())
            printed = "".join(run(*words[1:]) for words in commands if words[0] == "cohortveil")
        elif language == "text":
            assert [line for line in body.splitlines() if line not in printed] == [], printed
