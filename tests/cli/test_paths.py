"""A URL is no path: every command refuses one, and leaves nothing behind."""

from pathlib import Path

import pytest

import cohortveil
from cohortveil.storage.files import local_path

from helpers.systems import WINDOWS

DATA = "age\n" + "40\n50\n" * 6
SPEC = 'roles.quasi = ["age"]\nprivacy.k = 2\n'
URLS = [
    "s3://bucket/x",
    "gs://bucket",
    "abfss://box@account.dfs.core.windows.net/x",
    "https://me:CANARY@example.org/x?sig=CANARY",
    "hdfs:///x",
    "dbfs:/mnt/x",
    "file:///tmp/x",
    "S3A://bucket/x",
    "s3://",
    "me@host:/x",
    "s3:\\bucket\\x",
]
COMMANDS = [
    "release data.csv --spec spec.toml --out URL",
    "release data.csv --spec spec.toml --out URL --force --engine spark",
    "release data.csv --spec spec.toml --out out --ledger URL",
    "release data.csv --spec spec.toml --out out --register URL",
    "release data.csv --spec URL --out out",
    "release URL --spec spec.toml --out out",
    "assess URL --spec spec.toml",
    "compare data.csv --spec spec.toml --out URL",
    "demo --out URL",
    "init data.csv --out URL",
    "init URL",
    "verify URL",
    "sign URL --by me",
    "attack URL --original data.csv",
    "infer out --original data.csv --out URL",
    "consent --example URL",
    "consent URL",
    "withdrawn 7 URL",
    "query data.csv count --spec spec.toml --epsilon 1 --ledger URL",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_stops_at_a_url(cli, command):
    Path("data.csv").write_text(DATA, "utf-8")
    Path("spec.toml").write_text(SPEC + "privacy.epsilon = 1\n" * command.startswith("query"), "utf-8")
    left = [] if WINDOWS else ["s3:"]  # As a run that took the URL for a path has left it, where it can.
    for name in left:
        Path(name).mkdir()
    result = cli(*command.replace("URL", "s3://bucket/x").split())
    assert (result.status, "s3://...: is a URL" in result.err) == (2, True)
    assert sorted(path.name for path in Path().rglob("*")) == ["data.csv", *left, "spec.toml"]


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize("given", [str, Path, Path("/work", "space").joinpath])
def test_a_url_is_known_however_it_was_passed_and_is_never_quoted(url, given):
    with pytest.raises(cohortveil.BadInput, match="is a URL") as error:
        local_path(given(url))
    assert "CANARY" not in str(error.value)


@pytest.mark.parametrize("name", ["C:/out", "C:\\out", "\\\\?\\C:\\out", "\\\\host\\x", "at 12:30/out", "s3/x", "a:b"])
def test_a_path_with_a_colon_is_no_url(name):
    assert local_path(name) == Path(name)


def test_a_folder_whose_name_ends_in_a_colon_can_be_reached(tmp_path):
    (tmp_path / "s3:").mkdir()
    assert local_path(tmp_path / "s3:/bucket") == tmp_path / "s3:/bucket"
