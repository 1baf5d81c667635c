"""The workbench in real Chromium. With SCREENSHOTS set to a folder, each page is saved there at two widths."""

import os
import shutil
import tarfile
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from cohortveil.jobs.demo import make_visits

from helpers.support import ROOT, read_rows
from helpers.workbench import PATIENCE, serving

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE * 1000)

HOSTILE = "<img src=x onerror=alert(1)>"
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


@pytest.fixture(scope="module")
def browser():
    chromium = needed(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, tmp_path):
    """Fails the test on any console error, dialog or request that is not for the workbench."""
    with serving(tmp_path / "temporary") as served, browser.new_context(viewport=LAPTOP) as context:
        wrong, home = [], f"http://127.0.0.1:{served.port}/"
        context.set_default_timeout(PATIENCE * 1000)
        context.on("console", lambda message: message.type == "error" and wrong.append(message.text))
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
    """By the Tab key alone."""
    expect(target).to_be_enabled()
    for _ in range(200):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("the keyboard cannot reach it")


def press(page, name):
    reach(page, control(page, name))
    page.keyboard.press("Enter")


def see(page, text):
    expect(page.locator("main")).to_contain_text(text)


def picture(page, name):
    for width, size in (("narrow", NARROW), ("laptop", LAPTOP)):
        page.set_viewport_size(size)
        if folder := os.environ.get("SCREENSHOTS"):
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name


def keep_the_facts(page):
    page.get_by_text("To use a method that cannot protect facts").click()
    page.get_by_role("button", name="Keep the facts as written").click()
    expect(page.locator("#knows")).to_have_count(0)


def download(page, name, folder):
    with page.expect_download() as started:
        press(page, name)
    with zipfile.ZipFile(started.value.path()) as archive:
        archive.extractall(folder)
        return archive.namelist()


def test_diabetes_goes_from_upload_to_download_with_nothing_typed(shared, oracle, page, tmp_path):
    data = shared / "data/diabetes130/diabetic_data.csv.gz"
    page.get_by_label("Choose a file").set_input_files(data)
    expect(page.get_by_label("Role of diag_1")).to_have_value("both")
    picture(page, "diabetes-columns")
    control(page, "Next: see who is at risk").click()
    see(page, "And one more fact")
    picture(page, "diabetes-risk")
    control(page, "Next: choose the protection").click()
    see(page, "From a sample of")
    page.locator("#k-slider").press("ArrowRight")
    see(page, "crowd of under 12")
    see(page, "Estimate")
    expect(page.locator("#knows")).to_have_value("1")
    picture(page, "diabetes-protect")
    control(page, "Next: make the release").click()
    page.get_by_role("button", name="Make the release").click()
    expect(control(page, "Cancel")).to_be_visible()
    page.reload()
    control(page, "Go to the downloads").click()

    assert download(page, "Download the researcher's files", tmp_path) == ["share/data.csv", "share/dictionary.md"]
    download(page, "Download the private files", tmp_path)

    original, released = oracle.read(data), oracle.read(tmp_path / "share/data.csv")
    quasi = ["race", "gender", "age"]
    assert list(released[0]) == list(original[0])[1:] and len(released) > 0.9 * len(original)
    for link in read_rows(tmp_path / "private/rows.csv"):  # The longest histories are shortened.
        old, new = original[int(link["input_row"]) - 1], released[int(link["released_row"]) - 1]
        assert new["readmitted"] == old["readmitted"] and new["medical_specialty"] in (
            old["medical_specialty"],
            "*",
            "",
        )
        new["patient"] = old["patient_nbr"]
    assert oracle.assess(released, quasi, person="patient")["k"] >= 12
    assert oracle.assess(released, [*quasi, "diag_1"], person="patient")["k"] >= 12


def test_every_page_works_by_keyboard_passes_axe_and_shows_markup_as_text(axe, page, tmp_path):
    def check(name, hostile=True):
        expect(control(page, "Cancel")).to_be_hidden()
        if hostile:
            see(page, HOSTILE)
        assert page.locator("main img").count() == 0
        page.evaluate(axe)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        assert not [(each["id"], each["nodes"][0]["html"]) for each in found], name
        picture(page, name)

    def opens_as_text(name):
        with page.context.expect_page() as opened:
            press(page, f"{name} (new tab)")
        see(opened.value, HOSTILE)
        assert opened.value.locator("img").count() == 0
        opened.value.close()

    see(page, "Try it first")
    check("open", hostile=False)
    data = tmp_path / "visits.csv"
    visits = make_visits(400).drop("birth_date").rename({"emergency": HOSTILE})
    visits.with_columns(visits["admitted"].cast(int) + 25_569).write_csv(data)  # As Excel counts days: undecided.
    with page.expect_file_chooser() as chooser:
        reach(page, page.get_by_label("Choose a file"))
        page.keyboard.press("Space")
    chooser.value.set_files(data)
    see(page, "need your decision")
    reach(page, page.get_by_label(f"Role of {HOSTILE}"))
    page.keyboard.press("q")
    see(page, "Your choice")
    check("columns")
    press(page, "Next: see who is at risk")
    check("risk")

    press(page, "Hierarchies")
    press(page, HOSTILE)
    press(page, "Add a level")
    for value in "01":
        reach(page, page.get_by_label(f"Level 1 of {value}"))
        page.keyboard.type(f"<b>{value}")
    press(page, "Save this hierarchy")
    see(page, "Your file: hierarchy-")
    expect(page.get_by_label("Level 1 of 1")).to_have_value("<b>1")
    check("hierarchy")

    press(page, "Back to the protection")
    see(page, "below 11 people")
    reach(page, page.locator("#k-slider"))
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    see(page, "below 8 people")
    see(page, "Measured on all")
    check("protect", hostile=False)

    press(page, "Compare methods first")
    press(page, "Compare")
    press(page, "Use this: mondrian k=16 knows=1")
    expect(control(page, "In use: mondrian k=16 knows=1")).to_be_visible()
    check("compare", hostile=False)
    opens_as_text("Read the full comparison")

    press(page, "Next: make the release")
    see(page, 'Undecided, and so left out: "admitted"')
    check("plan", hostile=False)
    press(page, "Make the release")
    see(page, "below 16 people")
    check("release")
    opens_as_text("Read the report")
    press(page, "Next: attack it")
    press(page, "Run the attacks")
    see(page, "Not measured")
    check("attack", hostile=False)
    opens_as_text("Read the attack report")
    press(page, "Next: download")
    download(page, "Download the researcher's files", tmp_path)
    check("download", hostile=False)
    header = list(read_rows(tmp_path / "share/data.csv")[0])
    assert HOSTILE in header and "admitted" not in header

    press(page, "A patient's consent")
    press(page, "Use the synthetic patient")
    see(page, "of 100")
    check("consent", hostile=False)

    press(page, "Choose the protection")
    expect(page.locator("#method option[value=laplace]")).to_be_disabled()
    keep_the_facts(page)
    page.get_by_label("Method").select_option("laplace")
    see(page, 'cannot use it: "k"')
    see(page, "Try again")
    check("epsilon")


def test_the_example_survives_a_bad_file_and_epsilon_moves_its_preview(page, cli, tmp_path):
    control(page, "Use the synthetic example").click()
    page.get_by_label("Role of birth_date").select_option("identifier")
    page.get_by_label("Role of postcode").select_option("identifier")
    control(page, "Open a table").click()
    (tmp_path / "bad.csv").write_text("age,sex\n41,F\n52,M,extra\n63,F\n")
    page.get_by_label("Choose a file").set_input_files(tmp_path / "bad.csv")
    expect(page.get_by_role("alert")).to_have_text(cli("init", "bad.csv").err)
    picture(page, "bad-file")
    control(page, "Continue with this table").click()
    expect(page.get_by_label("Role of postcode")).to_have_value("identifier")

    page.get_by_label("Role of diagnosis").select_option("identifier")
    control(page, "Choose the protection").click()
    keep_the_facts(page)
    page.get_by_label("Method").select_option("synthetic")
    page.get_by_role("button", name="Leave out the kept columns").click()
    page.get_by_label("Type of readmitted").select_option("category")
    for name, values in (("sex", "F, M"), ("readmitted", "0, 1")):
        page.get_by_label(f"Values of {name}").fill(values)
        page.keyboard.press("Enter")
    see(page, "ε = 1")
    page.locator("#epsilon-slider").press("ArrowRight")
    see(page, "ε = 1.1")
    picture(page, "synthetic")


def test_a_release_that_leaves_too_little_says_so_first(page, tmp_path):
    make_visits(40).select("sex", "diagnosis", "days_in_hospital").write_csv(tmp_path / "visits.csv")
    page.get_by_label("Choose a file").set_input_files(tmp_path / "visits.csv")
    page.get_by_label("Role of days_in_hospital").select_option("both")
    control(page, "Choose the protection").click()
    page.locator("#knows-slider").press("End")
    page.locator("#k").fill("25")
    page.keyboard.press("Enter")
    see(page, "any three facts")
    control(page, "Next: make the release").click()
    page.get_by_role("button", name="Make the release").click()
    expect(page.locator("#made .box").first).to_contain_text("Too little is left")
    picture(page, "too-little")


def test_a_correction_is_for_one_file_and_the_download_says_what_is_wrong(page, tmp_path):
    data = tmp_path / "visits.csv"
    (table := make_visits(150).select("phone", "sex", "days_in_hospital")).write_csv(data)
    page.get_by_text("If the file is not read correctly").click()
    page.get_by_label("Rows of notes at the foot").fill("5")
    for rows in (table.height - 5, table.height):
        control(page, "Open a table").click()
        page.get_by_label("Choose a file").set_input_files(data)
        see(page, f"{rows} rows, 3 columns")

    control(page, "Choose the protection").click()
    see(page, "Average chance")
    expect(page.locator("main")).not_to_contain_text("gives away a sensitive value")

    control(page, "Review the columns").click()
    page.get_by_label("Role of phone").select_option("sensitive")
    see(page, warning := 'look like identifiers, and are not left out: "phone"')
    page.get_by_role("link", name="Make the release").click()
    page.get_by_role("button", name="Make the release").click()
    control(page, "Go to the downloads").click()
    see(page, "For the researcher")
    see(page, warning)
    picture(page, "identifier")

    control(page, "Review the columns").click()
    page.get_by_label("Role of phone").select_option("identifier")
    control(page, "Choose the protection").click()
    keep_the_facts(page)
    page.get_by_label("Method").select_option("safe-harbor")
    control(page, "Next: make the release").click()
    page.get_by_role("button", name="Make the release").click()
    control(page, "Go to the downloads").click()
    see(page, "For the researcher")
    see(page, "a person must confirm")
    picture(page, "safe-harbor")
