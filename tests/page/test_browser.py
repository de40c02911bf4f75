"""The page in Chromium, by keyboard, against the real command."""

import re
import sys

import pytest

from .pools import CLASSES, truth, write_pool
from .served import CHROMIUM_FLAGS, Served, find_chromium, read_lines, start_maxsep

pytest.importorskip("flask")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)  # the first fit may compile kernels

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp;'
FORMULA = "=SUM(A1:A9)"


@pytest.fixture(scope="module")
def browser():
    if (path := find_chromium()) is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """A page that must raise no error, and ask nothing of any host but the loopback address."""
    faults = []
    with browser.new_context() as context:
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield context.new_page()
    assert faults == []


def shown_row(page):
    expect(page.locator("#place")).to_have_text(re.compile(r"T\d+"))
    return int(page.locator("#place").inner_text()[1:])


def press_for_next(page, key):
    """Press a key, wait for another row or for none, and return the row that was left."""
    row = shown_row(page)
    page.keyboard.press(key)
    expect(page.get_by_text(f"T{row}", exact=True)).to_be_hidden()
    return row


def type_class(page, name):
    page.keyboard.type(name)
    return press_for_next(page, "Enter")


def keys(page):
    return page.locator("#keys bdi").all_inner_texts()


def answer_rightly(page):
    name = truth(shown_row(page))
    return press_for_next(page, str(keys(page).index(name) + 1)) if name in keys(page) else type_class(page, name)


def test_from_an_empty_sheet_through_a_restart_to_a_model_that_scores(page, tmp_path):
    write_pool(tmp_path / "pool.parquet")
    with Served(tmp_path) as server:
        page.goto(server.address)
        expect(page.locator("#keys")).to_contain_text("There are no classes yet")
        expect(page.locator("#accuracy-note")).to_contain_text("You have not labelled one yet")
        answered = [answer_rightly(page) for _ in range(11)]
        assert server.labels() == {row: truth(row) for row in answered}

        expect(page.locator("#reason")).to_contain_text("Drawn at random")
        assert keys(page) == list(dict.fromkeys(map(truth, answered)))
        expect(page.locator(".likeliest")).to_have_count(0)
        answered.append(answer_rightly(page))

        # A new class, "none of these" and a skip, and then the undoing of each.
        rows = [type_class(page, "lost property"), press_for_next(page, "0"), press_for_next(page, "ArrowRight")]
        assert [server.labels().get(row) for row in rows] == ["lost property", "none of these", None]
        for row in reversed(rows):
            press_for_next(page, "ArrowLeft")
            assert shown_row(page) == row
        expect(page.locator("#classes tr")).to_have_count(3)

        # The last answer but one is changed, by the start of a class's name.
        wrong = truth(answered[-2] + 1)
        for key in ("ArrowUp", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#reason")).to_contain_text("Changing an answer")
        assert type_class(page, wrong[:3].upper()) == answered[-2]
        assert shown_row(page) == rows[0]
    expect(page.locator("#problem-title")).to_have_text("The server has stopped")
    assert server.labels() == {row: truth(row) for row in answered} | {answered[-2]: wrong}

    with Served(tmp_path, "--port", str(server.port)) as server:
        page.keyboard.press("Enter")
        expect(page.locator("#problem-title")).to_have_text("This address is out of date")
        page.goto(server.address)
        expect(page.locator("#count")).to_have_text("12 of 120 rows labelled")
        assert not {answer_rightly(page) for _ in range(12)} & set(answered)
        expect(page.locator("#curve")).to_contain_text("24 labels")
        expect(page.locator("#accuracy-note")).to_contain_text("With its 95% interval")

        # The wrong answer is the worst suspect, and its true class is on the first key.
        page.keyboard.press("!")
        expect(page.locator("#reason")).to_contain_text("contradict")
        assert press_for_next(page, "1") == answered[-2]
        assert server.labels()[answered[-2]] == truth(answered[-2])

        page.keyboard.press("#")
        page.locator("#old-name").select_option("repair")
        page.locator("#new-name").fill("workshop")
        page.keyboard.press("Enter")
        expect(page.locator("#classes")).to_contain_text("workshop")

        (tmp_path / "model.npz").write_text("an earlier file")
        page.keyboard.press("Control+s")
        page.keyboard.press("Enter")
        expect(page.locator("#save-note")).to_contain_text("model.npz exists")
        assert (tmp_path / "model.npz").read_text() == "an earlier file"
        page.keyboard.press("Enter")
        expect(page.locator("#save-note")).to_contain_text("fitted to 24 labels")

    with start_maxsep(tmp_path, "score", "pool.parquet", "--model", "model.npz", "-o", "out.csv") as scoring:
        assert scoring.wait() == 0
    assert [line["label"] for line in read_lines(tmp_path / "out.csv")] == [*CLASSES[:2], "workshop"] * 40


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of another process")
def test_odd_texts_stay_text_and_each_obstacle_has_its_message(page, tmp_path):
    import resource

    write_pool(tmp_path / "pool.parquet", 6, {0: MARKUP, 1: FORMULA, 2: "لم يصل الطرد\n" * 3000, 3: "x" * 900})
    with Served(tmp_path) as server:
        page.set_viewport_size({"width": 360, "height": 640})
        page.goto(server.address)
        expect(page.locator("#work")).to_be_visible()
        for words, row, label in [("ONERROR img", 0, MARKUP), ("sum(", 1, FORMULA), ("الطرد", 2, "توصيل")]:
            page.keyboard.press("/")
            page.keyboard.type(words)
            page.keyboard.press("Enter")
            expect(page.locator("#reason")).to_contain_text(words)
            assert shown_row(page) == row
            assert page.locator("#text").inner_text().startswith([MARKUP, FORMULA, "لم يصل"][row])
            assert page.locator("#text:dir(rtl)").count() == (row == 2)
            page.locator("#class").fill(label)
            press_for_next(page, "Enter")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("#recent .label").all_inner_texts() == ["توصيل", FORMULA, MARKUP]
        assert (page.locator("img").count(), page.locator("script").count()) == (1, 1)  # the page's own
        formula = read_lines(server.sheet)[1]
        assert (formula["body"], formula["label"]) == (f"'{FORMULA}", f"'{FORMULA}")

        def is_stopped_by(title):
            expect(page.locator("#problem[open] h2")).to_have_text(title)

        def resume():
            page.keyboard.press("Enter")
            expect(page.locator("#problem")).to_be_hidden()

        # A limit on the size of its files makes the server's writes fail as on a full disk.
        row, saved = shown_row(page), server.sheet.read_bytes()
        soft, hard = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100, hard))
        page.keyboard.press("0")
        is_stopped_by("The sheet cannot be written")
        assert server.sheet.read_bytes() == saved
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (soft, hard))
        resume()
        assert type_class(page, "after the disk") == row

        second_tab = page.context.new_page()
        second_tab.goto(server.address)
        is_stopped_by("The page is open in another tab")
        resume()
        expect(second_tab.locator("#problem-title")).to_have_text("The page is open in another tab")
        second_tab.close()

        server.sheet.write_bytes(server.sheet.read_bytes().replace(b"after the disk", b"from a spreadsheet"))
        is_stopped_by("The sheet was changed elsewhere")
        resume()
        expect(page.locator("#recent")).to_contain_text("from a spreadsheet")
        press_for_next(page, "0")

        with Served(tmp_path) as second_server:
            page.goto(second_server.address)
            is_stopped_by("Another server has this sheet")
            server.kill()
            resume()
            press_for_next(page, "0")
            expect(page.locator("#finished-title")).to_have_text("Every row is labelled.")
        assert len(server.labels()) == 6
        assert server.labels()[row] == "from a spreadsheet"
