"""Draws docs/report.png, the top of the demo's report. It needs Chromium.

./run docs/picture.py
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from cohortveil.folder.layout import REPORT
from cohortveil.jobs.demo import demo


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        demo(folder := Path(scratch, "demo"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 860, "height": 600})
        page.goto((folder / REPORT).as_uri())
        height = page.get_by_role("heading", name="Whom we assume attacks").evaluate("heading => heading.offsetTop")
        clip = {"x": 0, "y": 16, "width": 860, "height": height - 32}
        page.screenshot(path=Path(__file__).with_name("report.png"), clip=clip, full_page=True)


if __name__ == "__main__":
    main()
