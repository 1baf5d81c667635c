"""The workbench from opening to download, which is also what CI runs on Windows' own Python."""

import cohortveil

from helpers.workbench import serving, until


def test_the_example_is_released_signed_and_downloaded_and_a_kill_leaves_no_copy(tmp_path):
    with serving(tmp_path / "temporary") as served:
        assert served.get("main.js").getheader("Content-Type").startswith("text/javascript")
        assert not served.run("example")["problems"] and not served.run("release")["problems"]
        served.post("set", keys=["sign", "by"], value="The officer")
        assert not served.run("sign", review_by="2999-01-01")["problems"]
        assert "share/data.csv" in served.unzip("share", tmp_path / "share")
        served.unzip("release", tmp_path / "whole")
        found = cohortveil.verify(next((tmp_path / "whole").rglob("evidence")).parent)
        assert found.holds and found.sign_offs[0].covers
        served.process.kill()
        until(lambda: not list(served.temporary.iterdir()))
