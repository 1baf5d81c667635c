import pytest

import cohortveil
from cohortveil import Spec

from helpers.support import table

DATA = "age,sex,dx\n40,F,a\n41,M,b\n42,F,a\n"
ROLES = 'roles.quasi = ["age", "sex"]\nroles.sensitive = ["dx"]\n'


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (ROLES + "privacy.kk = 2", 'spec.toml, privacy.kk: unknown key.\nDid you mean "k"?'),
        (ROLES + "privcy.k = 2", 'Did you mean "privacy"?'),
        (ROLES + 'privacy.k = 2\ncolumns.age.typ = "number"', 'columns.age.typ: unknown key.\nDid you mean "type"?'),
        (ROLES + 'privacy.k = 2\nmethod.efort = "fast"', 'method.efort: unknown key.\nDid you mean "effort"?'),
        (ROLES + 'privacy.k = 2\nmethod.name = "mdva"', 'Did you mean "mdav"?'),
        (ROLES + 'privacy.k = 2\ncolumns.agee.type = "number"', 'no column "agee".\nDid you mean "age"?'),
        (ROLES + "privacy.k = 2\ncolumns.dx.weight = 2", "columns.dx.weight: does not apply"),
        (ROLES + "privacy.k = 0", "privacy.k: should be greater than or equal to 1"),
        (ROLES + "privacy.k = true", "privacy.k: should be a valid integer"),
        (ROLES + "privacy.k = 2\nprivacy.t = nan", "privacy.t"),
        (ROLES + "privacy.k = 2\nprivacy.l = 1.5", "whole number"),
        (ROLES + "privacy.k = 2\nprivacy.e = 1", "needs a sensitive column of numbers"),
        (ROLES + 'privacy.k = 2\ncolumns.age.contains = "age"', 'needs the method "safe-harbor"'),
        (ROLES + "privacy.k = 2\ncolumns.dx.truthful = true\nmethod.permute = true", "none that is truthful"),
        (ROLES + "version = 2", "later cohortveil"),
        (ROLES, "needs k"),
        (ROLES + "privacy.k = ", "not valid TOML"),
        ('roles.quasi = ["ages", "sex"]\nroles.keep = ["*"]\nprivacy.k = 2', 'Did you mean "age"?'),
        ('roles.quasi = ["age", "sex"]\nprivacy.k = 2', 'data.csv: no role for "dx"'),
        ('roles.quasi = ["age"]\nroles.keep = ["age", "*"]\nprivacy.k = 2', "also under quasi"),
        ('roles.quasi = ["a*"]\nroles.keep = ["*"]\nprivacy.k = 2', 'column "age" matches "a*" under quasi and "*"'),
        ('roles.quasi = ["age"]\nroles.identifier = ["nam*"]\nroles.keep = ["*"]\nprivacy.k = 2', "matches no column"),
        ('roles.keep = ["*"]\nprivacy.k = 2', "no column is a quasi-identifier"),
        ('roles.quasi = ["*"]\nprivacy = {k = 2, l = 2}', "needs a sensitive column"),
    ],
)
def test_a_bad_spec_is_named_and_nothing_is_written(release, tmp_path, spec, message):
    result = release(DATA, spec)
    assert result.status == 2
    assert message in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "spec.toml"]


def test_an_exact_name_beats_a_glob_and_may_look_like_one():
    found = cohortveil.read(table("dose [mg],age,x: 1,2,3"), {"roles": {"quasi": [" dose [mg] "], "keep": ["*"]}})
    assert (found.spec.roles.quasi, found.kept_by_glob) == (("dose [mg]",), ("age", "x"))


def test_the_resolved_spec_names_every_column_and_repeats_the_release(release, cli, tmp_path):
    release(
        DATA, 'roles.quasi = ["age"]\nroles.keep = ["*"]\nprivacy.k = 2\nrelease.review_by = 2028-01-01', "--seed", 3
    )
    resolved = Spec.load("out/evidence/spec.toml")
    cli("release", "data.csv", "--spec", "out/evidence/spec.toml", "--out", "again", "--seed", 3)

    assert (resolved.version, resolved.roles.keep, resolved.column("age").type) == (1, ("sex", "dx"), "number")
    for name in ("share/data.csv", "evidence/spec.toml"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()
