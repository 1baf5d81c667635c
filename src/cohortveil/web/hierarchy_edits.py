"""Edits to a hierarchy's lines. They wait on the shelf, under its column and source, until they are saved."""

from cohortveil.web.project import Json, Shelf


def draft_key(listed: Json) -> tuple[str, ...]:
    return "edits", listed["table"], listed["column"], listed["source"]


def edit_lines(shelf: Shelf, listed: Json, asked: Json) -> None:
    lines = [list(line) for line in shelf.pop(draft_key(listed), None) or listed["lines"]]
    match asked["edit"]:
        case "label":
            lines[asked["line"]][asked["level"]] = asked["text"]
        case "add":
            lines = [[*line[:-1], line[-2], line[-1]] for line in lines]
        case "remove":
            lines = [[*line[: max(len(line) - 2, 1)], line[-1]] for line in lines]
        case _:
            return
    shelf[draft_key(listed)] = lines


def note_saved(shelf: Shelf, listed: Json, saved: Json) -> Shelf:
    """Each hierarchy that a column has had stays among its sources."""
    found = {key: value for key, value in shelf.items() if key != draft_key(listed)}
    return found | {("saved", saved["table"], saved["column"], source): True for source in saved["sources"]}
