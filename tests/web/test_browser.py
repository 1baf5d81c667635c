"""The workbench in Chromium and Firefox. With SCREENSHOTS set to a folder, each page is saved there at two widths."""

import os
import re
import shutil
import tarfile
import zipfile

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import cohortveil
from cohortveil.jobs.demo import make_visits

from helpers.support import ROOT, read_rows
from helpers.workbench import PATIENCE, serving
from reference import workloads

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
expect.set_options(timeout=PATIENCE * 1000)

HOSTILE = "<img src=x onerror=alert(1)>"
K = "How many people must look alike (k)"
SPEC_WORDS = re.compile(r'\s--[a-z]+|\[[a-z_]+]|[a-z_]+ = (?:"|true|false|\[)|TOML|Input should')
PRECEDING = 2
LAPTOP, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


def needed(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is absent; .ci/run shows how to get it")
    return found


@pytest.fixture(scope="module")
def axe():
    packs = sorted((ROOT / ".tools").glob("axe-core-*.tgz"))
    with tarfile.open(needed(packs, "axe-core")[-1]) as pack:
        return pack.extractfile("package/axe.min.js").read().decode()


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    program = needed(shutil.which(request.param), request.param)
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        else:
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")


@pytest.fixture
def page(browser, tmp_path):
    """Fails the test on any error of a script, dialog or request that is not for the workbench."""
    with serving(tmp_path / "temporary") as served, browser.new_context(viewport=LAPTOP) as context:
        wrong, home = [], f"http://127.0.0.1:{served.port}/"
        context.set_default_timeout(PATIENCE * 1000)
        context.on("console", lambda message: "Policy" in message.text and wrong.append(message.text))
        context.on("weberror", lambda error: wrong.append(error.error))
        context.on("dialog", lambda dialog: (wrong.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda request: request.url.startswith(home) or wrong.append(request.url))
        page = context.new_page()
        page.goto(served.url)
        yield page
        assert not wrong


def control(page, name):
    return page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).last


def reach(page, target):
    """By Tab or Shift-Tab alone. Firefox's driver does not come back from the browser's own controls."""
    expect(target).to_be_enabled()
    for _ in range(200):
        if not (position := target.evaluate("element => document.activeElement.compareDocumentPosition(element)")):
            return
        page.keyboard.press("Shift+Tab" if position & PRECEDING else "Tab")
    pytest.fail("the keyboard cannot reach it")


def press(page, name):
    reach(page, control(page, name))
    page.keyboard.press("Enter")


def see(page, text):
    expect(page.locator("main")).to_contain_text(text)


def picture(page, name):
    assert not SPEC_WORDS.findall(page.locator("main").inner_text()), name
    for width, size in (("narrow", NARROW), ("laptop", LAPTOP)):
        page.set_viewport_size(size)
        if (folder := os.environ.get("SCREENSHOTS")) and page.context.browser.browser_type.name == "chromium":
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name


def click(page, *names):
    for name in names:
        control(page, name).click()


def go(page, step):
    page.locator(f'nav a[href="#{step}"]').click()


def retype(page, label, text):
    """Key by key, and with no Enter or Tab after it."""
    (box := page.get_by_label(label, exact=True)).click()
    page.keyboard.press("Control+A")
    page.keyboard.type(text)
    return box


def idle(page):
    expect(page.locator("#work")).to_have_text("Ready.")


def open_visits(page, tmp_path, table):
    table.write_csv(tmp_path / "visits.csv")
    page.get_by_label("Choose files").set_input_files(tmp_path / "visits.csv")
    see(page, "What we saw")


def keep_the_facts(page):
    page.get_by_text("To use a method that cannot protect facts").click()
    page.get_by_role("button", name="Keep the facts as written").click()
    expect(page.get_by_label("How many facts someone may know", exact=True)).to_have_count(0)


def saved(page, name):
    with page.expect_download() as started:
        click(page, name)
    return started.value.path()


def download(page, name, folder):
    with zipfile.ZipFile(saved(page, name)) as archive:
        archive.extractall(folder)
        return archive.namelist()


def test_the_histories_go_from_their_folder_to_a_release_with_nothing_typed(public, oracle, browser, page, tmp_path):
    public(workloads.STAYS)
    workloads.histories(folder := tmp_path / "histories")
    if browser.browser_type.name == "chromium":
        page.get_by_label("Choose a folder").set_input_files(folder)
    else:  # Its driver cannot choose a folder.
        page.get_by_label("Choose files").set_input_files(sorted(folder.glob("*.csv")))
    see(page, "The tables, and how they join")
    picture(page, "histories-columns")
    go(page, "release")
    retype(page, "Who will receive it", "The registry team")
    page.get_by_role("button", name="Make the release").click()
    expect(control(page, "Cancel")).to_be_visible()
    page.reload()
    see(page, "71,518 patients are released")
    picture(page, "histories-release")
    click(page, "Go to the downloads")
    download(page, "Download the whole release", out := tmp_path / "out")

    spec = cohortveil.Spec.load(out / "evidence/spec.toml")
    own = {spec.table: spec.roles} | {table.table: table.roles for table in spec.tables.values()}
    tables = {name: (oracle.read(out / f"share/{name}.csv"), roles.quasi, roles.facts) for name, roles in own.items()}
    assert len(tables) == 3 and spec.release.recipient == "The registry team"
    assert oracle.known(oracle.history_units(tables, spec.roles.person), 1)["k"] >= 11


def test_every_page_works_by_keyboard_passes_axe_and_shows_markup_as_text(axe, page, tmp_path):
    def check(name, hostile=False):
        idle(page)
        if hostile:
            see(page, HOSTILE)
        assert page.locator("main img").count() == 0
        page.evaluate(axe)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        assert not [(each["id"], each["nodes"][0]["html"]) for each in found], name
        picture(page, name)

    see(page, "Try it first")
    check("open")
    reach(page, page.get_by_label("Choose files"))
    visits = (
        make_visits(300)
        .drop("birth_date")
        .with_columns(pl.col("emergency").cast(str) + "x")
        .rename({"emergency": HOSTILE})
    )
    open_visits(page, tmp_path, visits)
    reach(page, page.get_by_label(f"Role of {HOSTILE}"))
    page.keyboard.press("q")
    see(page, "Your choice")
    check("columns", hostile=True)
    press(page, "Next: see who is at risk")
    see(page, "The columns that expose most")
    check("risk", hostile=True)

    press(page, "Hierarchies")
    press(page, HOSTILE)
    press(page, "Add a level")
    reach(page, page.get_by_label("Level 1 of 1x"))
    page.keyboard.type("<b>1")
    press(page, "Save this hierarchy")
    see(page, "Your own: hierarchy-1.csv (in use)")
    expect(page.get_by_label("Level 1 of 1x")).to_have_value("<b>1")
    check("hierarchy", hostile=True)

    press(page, "Back to the protection")
    reach(page, page.get_by_label("Not decided"))
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowUp")
    see(page, "How likely is the recipient to try")
    for label, presses in ((K, 3), ("How many facts someone may know", 1)):
        reach(page, page.get_by_label(f"{label}, slider"))
        for _ in range(presses):
            page.keyboard.press("ArrowLeft")
    see(page, "crowd of under 8")
    see(page, "Up to date")
    check("protect", hostile=True)

    press(page, "Compare methods first")
    press(page, "Compare")
    press(page, "Use this: mondrian k=16 knows=1")
    expect(control(page, "In use: mondrian k=16 knows=1")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("Outdated")
    check("compare")

    press(page, "Next: make the release")
    press(page, "Make the release")
    see(page, "crowd of under 16")
    check("release", hostile=True)
    press(page, "Next: attack it")
    press(page, "Run the attacks")
    see(page, "Not measured")
    check("attack")
    press(page, "Next: sign it")
    reach(page, page.get_by_label("Name of the signer"))
    page.keyboard.type("The officer")
    press(page, "Sign")
    see(page, "Signed by The officer")
    check("sign")
    press(page, "A patient's consent")
    press(page, "Use the synthetic patient")
    see(page, "of 100")
    check("consent")
    press(page, "Download")
    check("download")
    for name in ("Download the report", "Download the attack report", "Save the comparison"):
        assert HOSTILE not in (text := saved(page, name).read_text("utf-8")) and "&lt;img" in text
    download(page, "Download the whole release", tmp_path / "out")
    assert cohortveil.verify(tmp_path / "out").sign_offs[0].covers
    assert HOSTILE in read_rows(tmp_path / "out/share/data.csv")[0]


def test_what_is_typed_is_used_and_no_result_is_lost(page, tmp_path):
    table = make_visits(150).select("sex", "diagnosis", "days_in_hospital", "emergency", "readmitted")
    open_visits(
        page,
        tmp_path,
        table.with_columns(
            came_back=pl.col("readmitted").cast(int) * (1 + pl.int_range(pl.len()) % 3) + pl.int_range(pl.len()) % 2 / 4
        ),
    )
    go(page, "release")
    page.get_by_role("button", name="Make the release").click()
    click(page, "Next: attack it", "Run the attacks")
    see(page, "Not measured")
    go(page, "release")
    for label, text in (
        ("Who will receive it", "The ward team"),
        ("What it is for", "Study of stays"),
        ("Why this protection is enough", "A contract"),
    ):
        retype(page, label, text)
    see(page, "Outdated")
    page.get_by_label("Review by").focus()
    page.keyboard.type("01012020")
    click(page, "Make the release again")
    expect(page.locator("#plan .refusal")).to_contain_text("has not passed")
    expect(page.locator("#refused")).to_contain_text("Nothing was started")
    go(page, "attack")
    see(page, "Not measured")
    go(page, "release")
    page.get_by_label("Review by").focus()
    page.keyboard.type("12312098", delay=150)
    click(page, "Make the release again")
    expect(page.locator("main")).not_to_contain_text("Outdated")
    click(page, "Go to the downloads")
    report = saved(page, "Download the report").read_text("utf-8")
    assert all(text in report for text in (">The ward team<", ">Study of stays<", "A contract", "2098-12-31"))

    go(page, "compare")
    retype(page, "Numbers of facts known", "1")
    retype(page, "Values of k", "4, 7")
    click(page, "Compare")
    see(page, "cluster k=7 knows=1")
    page.get_by_label("What the researcher will predict").select_option("readmitted")
    see(page, 'give the outcome away: "came_back"')
    picture(page, "giveaway")
    click(page, "Leave these predictors out")
    page.get_by_label("What the researcher will predict").select_option("emergency")
    page.get_by_label("True ranges").click()
    see(page, "the models leave out: 1")
    click(page, "Compare")
    see(page, "Outdated")
    expect(control(page, "Compare")).to_have_attribute("aria-disabled", "true")
    click(page, "Cancel")
    see(page, "Cancelled")
    see(page, "mondrian k=7 knows=1")
    go(page, "download")
    see(page, "Download the outdated files")


def test_no_choice_is_lost(page, tmp_path):
    table = make_visits(150).select("sex", "readmitted", age=pl.col("days_in_hospital") + 40)
    open_visits(
        page, tmp_path, table.with_columns(pl.col("readmitted").cast(str).replace({"0": "no", "1": "yes, soon"}))
    )
    click(page, "Hierarchies", "sex", "Add a level")
    retype(page, "Level 1 of F", "either")
    click(page, "age")
    retype(page, "Widths of the bands", "5, 12")
    page.keyboard.press("Enter")
    expect(page.locator(".refusal")).to_contain_text("each a multiple of the one before")
    retype(page, "Widths of the bands", "4, 12")
    page.keyboard.press("Enter")
    see(page, "[36, 47]")
    picture(page, "widths")
    page.reload()
    click(page, "sex")
    expect(page.get_by_label("Level 1 of F")).to_have_value("either")
    (tmp_path / "sex.csv").write_text("F;*\n")
    page.get_by_label("Load a file in ARX's layout").set_input_files(tmp_path / "sex.csv")
    see(page, "sex.csv lacks this value")
    expect(page.locator("#saved")).to_contain_text("Not saved")
    click(page, "Save this hierarchy")
    expect(page.locator("#saved")).to_contain_text("In use")
    page.get_by_label("Source").select_option("")
    see(page, "Not saved")

    go(page, "columns")
    for role in ("keep", "quasi"):
        page.get_by_label("Role of sex").select_option(role)
    go(page, "open")
    for name, text in (("note.txt", "Ask about the dates\nand the ward\n"), ("other.csv", "age,sex\n41,F\n52,M\n")):
        (tmp_path / name).write_text(text)
        page.get_by_label("Choose files").set_input_files(tmp_path / name)
        see(page, name)
    click(page, "Go back to visits.csv, as it was")
    see(page, "visits.csv: ")
    page.get_by_label("Role of readmitted").select_option("sensitive")
    click(page, "Hierarchies", "sex")
    expect(page.get_by_label("Level 1 of F")).to_have_value("either")

    go(page, "protect")
    retype(page, K, "25")
    page.get_by_label("Method").select_option("synthetic")
    see(page, "Try again")
    picture(page, "epsilon")
    page.get_by_label("Kind of values: age").select_option("number")
    for label, text in (
        ("Every value: sex", "F\nM"),
        ("Every value: readmitted", "no\nyes, soon"),
        ("Lowest and highest: age", "0, 120"),
    ):
        retype(page, label, text)
    go(page, "release")
    page.get_by_role("button", name="Make the release").click()
    click(page, "Go to the downloads")
    download(page, "Download the researcher's files", tmp_path)
    assert {row["readmitted"] for row in read_rows(tmp_path / "share/data.csv")} == {"no", "yes, soon"}
    go(page, "protect")
    page.get_by_label("Method").select_option("cluster")
    expect(page.get_by_label(K, exact=True)).to_have_value("25")


def test_a_correction_is_for_one_file_and_a_weak_release_says_so(page, tmp_path):
    table = make_visits(40).select("phone", "sex", "diagnosis", "days_in_hospital")
    page.get_by_text("If the file is not read correctly").click()
    retype(page, "Rows of notes at the foot", "5")
    for rows in (table.height - 5, table.height):
        go(page, "open")
        open_visits(page, tmp_path, table)
        see(page, f"{rows} rows, 4 columns")
    page.get_by_label("Role of days_in_hospital").select_option("both")
    go(page, "protect")
    page.get_by_label("How many facts someone may know, slider").press("End")
    retype(page, K, "25")
    go(page, "release")
    page.get_by_role("button", name="Make the release").click()
    expect(page.locator("#made .box").first).to_contain_text("Too little is left")

    go(page, "protect")
    keep_the_facts(page)
    page.get_by_label("Method").select_option("safe-harbor")
    see(page, "This method cannot use")
    go(page, "columns")
    page.get_by_label("Role of phone").select_option("sensitive")
    see(page, 'look like identifiers, and are not left out: "phone"')
