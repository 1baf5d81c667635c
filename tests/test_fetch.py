"""The script that fetches the public data, against a folder that stands in for a publisher."""

import gzip
import hashlib
import io
import zipfile

import fetch
import pytest


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_a_file_is_kept_only_if_it_has_its_checksum(tmp_path):
    (tmp_path / "outer.zip").write_bytes(zipped({"inner.zip": zipped({"a.csv": "x\n1\n"})}))
    url, target = f"{tmp_path.as_uri()}/", tmp_path / "data/a.csv.gz"
    entry = {"from": "outer.zip", "member": ["inner.zip", "a.csv"], "sha256": hashlib.sha256(b"x\n1\n").hexdigest()}
    with pytest.raises(ValueError, match="publisher's file differs"):
        fetch.fetch(target, url, entry | {"sha256": "0"})
    assert not target.parent.exists()
    assert [fetch.fetch(target, url, entry) for _ in range(2)] == ["fetched", "checked"]
    assert gzip.decompress(target.read_bytes()) == b"x\n1\n"
    target.write_bytes(gzip.compress(b"x\n2\n"))
    with pytest.raises(ValueError, match="delete it"):
        fetch.fetch(target, url, entry)


def test_the_complete_adult_table_leaves_out_rows_that_lack_a_value():
    archive = zipped(
        {"adult.data": "39, A, <=50K\n40, ?, >50K\n\n", "adult.test": "|1x3 Cross validator\n25, B, >50K.\n"}
    )
    assert fetch.complete_adult(archive).splitlines()[1:] == [b"39,A,<=50K", b"25,B,>50K"]


def test_the_public_data_is_what_the_list_says(public):
    public("diabetes130")
    for source in fetch.SOURCES.values():
        present = {name: entry for name, entry in source["files"].items() if (fetch.FOLDER / name).exists()}
        assert all(fetch.fetch(fetch.FOLDER / name, "", entry) == "checked" for name, entry in present.items())
