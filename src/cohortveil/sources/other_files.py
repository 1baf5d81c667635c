"""Tells a file that is no table by its start, so that it is not read as one of a single column."""

import csv
import re
from collections.abc import Collection, Sequence

from cohortveil.runtime import BadInput
from cohortveil.spec import Input
from cohortveil.text.notation import fold_label

START = 2**16
"""The bytes that are looked at."""

_EXPORT = "Export the table as CSV, Excel or Parquet, with a header and a row for each patient or visit."
_UNPACK = "Unpack it first. Only gzip and zip files are read as they are."
_SIGNATURES = {
    "a PDF document": rb"\s*%PDF-\d",
    "an RTF document": rb"\{\\rtf",
    "a PostScript document": rb"%!PS",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP",
    "a DICOM image": rb".{128}DICM[\0\x02\x08]\0",
    "a recording or an image": rb"RIFF.{4}(WAVE|AVI )|\0{3}.ftyp|ID3[\x02-\x04]|OggS\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "a database's dump": rb"PGDMP[\0-\x08]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "an Avro or ORC file": rb"Obj\x01|ORC[\0-\x08\x11]",
    "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d\.\d MAT-file",
    "a file of R's own": rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]",
    "a SAS file made by PROC CPORT": rb"\*\*COMPRESSED\*\*",
    "an SPSS portable file": rb".{40}ASCII SPSS PORT FILE",
    "a program": rb"\x7fELF|MZ\x90\0",
}
SQLITE, DUCKDB = rb"SQLite format 3\0", rb"(?s).{8}DUCK..\0{2}"
_DATABASES = {"an SQLite database": SQLITE, "a DuckDB database": DUCKDB}
_ARCHIVES = rb"BZh\d1AY&SY|\xfd7zXZ\0|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]"
_MARKUP = {
    "a web page (HTML)": r"(?i)(<[?!][^>]*>\s*)*<(!doctype html|html|head|body|table|meta|div|p|h1)\b[^>]*>(?![,;|])",
    "an XML document": r"<\?xml|<!(--|DOCTYPE)|<([\w:.-]+)(\s[^<>]*)?>\s*(<[\w!]|[^<,;\t]*</\2>\s*(<|$))",
    "JSON": r'(\[\s*)*\{\s*("[^"\n]*"\s*:|\})|\[\s*\[\s*["\d-]|\[\s*("[^"\n]*"|-?[\d.]+)\s*(,[^\]]*)?\]\s*$|\[\]\s*$',
    "an HL7 message": r"[MFB][SH][HS]\|\^~",
    "an e-mail": r"([\w-]+: .*\n([ \t].*\n)*)*?(MIME-Version|Message-ID|Subject): .*\r?\n[\w-]*:?\s",
    "SQL": r"((--.*|/\*.*|SET .*|PRAGMA .*|BEGIN.*;\r?|\r?)\n)*(CREATE TABLE|INSERT INTO|DROP TABLE) ",
    "Markdown": r"(?s:.*)\n\|[ :|]*--[ :|-]*\r?\n",
    "a script": r"#!/",
    "YAML": r"---\r?\n\s*(- )?\w+:\s|(- )?(\w+):.*\n((  |- )+\w+:.*\n){2}",
    "a spec, or other settings": r'((#.*|\r?)\n)*(\w+ = .*\n\s*)*\[[\w."]+\]\r?\n((#.*|\r?)\n)*[\w.]+ ?= ?',
}
_IN_ZIP = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "a Numbers, Pages or Keynote document",
    "META-INF/container.xml": "an e-book",
}
_IN_COMPOUND_FILE = {
    "WordDocument": "a Word document",
    "PowerPoint Document": "a PowerPoint presentation",
    "__properties_version1.0": "an Outlook message",
}
_LINES = 200
_SENTENCE_WORDS, _NAME_WORDS = 5, 4


def not_a_table(name: str, kind: str, remedy: str = _EXPORT) -> BadInput:
    return BadInput(f"not a table that can be read: it seems to be {kind}.", where=name, remedy=remedy)


def refuse_zipped_document(members: Collection[str], name: str) -> None:
    if kind := next((kind for part, kind in _IN_ZIP.items() if part in members), None):
        raise not_a_table(name, kind)


def refuse_compound_document(data: bytes, name: str) -> None:
    """Old Office files share one container, which names its streams in UTF-16."""
    for stream, kind in _IN_COMPOUND_FILE.items():
        if f"{stream}\0".encode("utf-16-le") in data:
            raise not_a_table(name, kind)


def refuse_other_file(start: bytes, name: str) -> None:
    """For a file that would otherwise be read as CSV."""
    if kind := next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), None):
        raise not_a_table(name, kind)
    if kind := next((kind for kind, mark in _DATABASES.items() if re.match(mark, start, re.DOTALL)), None):
        raise not_a_table(name, kind, "Unpack it if need be, and give the database itself as the command's data.")
    if re.match(_ARCHIVES, start, re.DOTALL):
        raise not_a_table(name, "an archive", _UNPACK)


def refuse_other_text(data: bytes, name: str, settings: Input, wanted: Collection[str]) -> None:
    """`data` is the first rows, in UTF-8. A stated `header_line` says that a text is a table."""
    if settings.header_line:
        return
    text = data[:START].decode(errors="ignore").lstrip()
    lines = [line.strip(" ") for line in text.splitlines()[:_LINES]]
    if not lines or (wanted and set(wanted) == {fold_label(lines[0].strip('"'))}):
        return
    kind = next((kind for kind, mark in _MARKUP.items() if re.match(mark, text)), None) or _tell_plain_text(lines)
    if kind:
        raise not_a_table(name, kind, f"{_EXPORT} If it is such a table, set header_line under [input].")


def _tell_plain_text(lines: Sequence[str]) -> str | None:
    written = [line for line in lines if line.strip()]
    if any(_has_columns(written, separator) for separator in ",;\t|"):
        return None
    first, widths = lines[0], [len(line.split()) for line in written]
    spaced = "  " in first or (widths[0] > _NAME_WORDS and not first.endswith("."))
    if spaced and len(written) > 2 and widths.count(widths[0]) > 0.9 * len(widths):
        return "text with spaces between its columns"
    if sum(len(line) for line in written if _is_sentence(line)) < sum(map(len, written)) / 3:
        return None
    # A column of notes or diagnoses has a name right above it, and no paragraphs outside quotes.
    if widths[0] > _NAME_WORDS or re.search(r"^#|[.,:!?]$", first) or not all(lines[1:2]):
        return "prose"
    stops, paragraphs = sum(bool(re.search(r"[.!?]( |$)", line)) for line in written), not all(lines[: len(written)])
    listed = any(line.startswith('"') for line in written[1:4]) or (widths[0] == 1 and not paragraphs)
    return "prose" if stops > len(written) / (8 if paragraphs else 3) and not listed else None


def _has_columns(lines: Sequence[str], separator: str) -> bool:
    """Whether some row could be a header: it is no sentence, and those below are split as it is.

    With a space after each separator, as in prose, most of the rows must be.
    """
    rows = list(csv.reader(lines, delimiter=separator))
    widths, spaced = [len(row) for row in rows], [any(cell.startswith(" ") for cell in row) for row in rows]
    return any(
        sum(map(bool, row)) > 1
        and not _is_sentence(separator.join(row))
        and set(widths[at : at + 3]) == {len(row)}
        and (widths.count(len(row)) > 0.8 * len(rows) or not any(spaced[at : at + 3]))
        for at, row in enumerate(rows[: max(len(rows) - 2, 1)])
    )


def _is_sentence(line: str) -> bool:
    """It has several words between its commas, and a space after each."""
    if line.startswith('"') or re.search(r"[\t|]|[,;](?!\s|$|\d{3}\b)", line):
        return False
    words = sum(any(map(str.isalpha, word)) for word in line.split())
    return words >= max(_SENTENCE_WORDS, 3 * len(re.findall("[,;] ", line))) or "\u3002" in line
