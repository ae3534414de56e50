"""`litesmith inspect`, and its page in a headless browser."""

import json
import shutil

import pytest
from harness import DIGITS, convert, litesmith, operators, scratch

MODEL = DIGITS / "saved_model"
HOSTILE = "</script><img src=x onerror=\"document.title='run'\">\x1b[2J"


def inspect(*args):
    done = litesmith("inspect", *args, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def graph_def(op, name):
    """A text GraphDef that applies one op to a placeholder."""
    path = scratch() / "graph.pbtxt"
    quoted = "".join(f"\\{byte:03o}" for byte in name.encode())
    path.write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }'
        ' attr { key: "shape" value { shape { dim { size: 2 } } } } }\n'
        f'node {{ name: "{quoted}" op: "{op}" input: "x" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}\n'
    )
    return path


def test_a_source_and_its_conversion_have_the_same_figures():
    path = convert(MODEL)
    for report in inspect(MODEL), inspect(path):
        assert report["operators"] == operators(path)
        assert report["multiply_adds"] == 8 * 8 * 16 * 9 + 4 * 4 * 32 * 9 * 16 + 512 * 10
        assert report["weight_bytes"] == pytest.approx(4 * (10 * 16 + 145 * 32 + 513 * 10), abs=16)
        assert report["peak_activation_bytes"] == 4 * (8 * 8 * 16 + 4 * 4 * 32)
        assert report["signatures"][0]["inputs"] == [{"name": "picture", "dtype": "float32", "shape": [None, 8, 8, 1]}]
        assert report["min_runtime"] and report["has_open_dimensions"]


def test_a_model_that_does_not_convert_is_described_as_written():
    report = inspect(graph_def("AsString", "text"))
    assert report["operators"]["tf.AsString"] == 1 and report["min_runtime"] is None
    assert "AsString" in report["problems"][0]


def test_names_send_no_escapes_to_the_terminal():
    done = litesmith("inspect", graph_def("Relu", HOSTILE))
    assert "onerror" in done.stdout and "\x1b" not in done.stdout


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


def open_page(browser, model):
    path = scratch() / "page.html"
    assert litesmith("inspect", model, "--html", path).returncode == 0
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.goto(path.as_uri())
    assert not faults
    return page


def test_the_page_shows_details_searches_pans_and_zooms(browser):
    page = open_page(browser, MODEL)
    assert page.locator(".node").count() == 7 and page.locator(".node.heavy").count() == 3
    page.locator(".node", has_text="FULLY_CONNECTED").click()
    assert "float32[10, 512]" in page.inner_text("#panel")

    page.fill("#search", "conv")
    assert page.locator(".node.match").count() == 2
    page.press("#search", "Enter")
    assert page.inner_text("#matches") == "2 of 2" and "re_lu_1" in page.inner_text("#panel")

    before = page.locator(".node.selected").bounding_box()
    page.mouse.move(30, 300)
    page.mouse.down()
    page.mouse.move(80, 300)
    page.mouse.up()
    assert page.locator(".node.selected").bounding_box()["x"] == pytest.approx(before["x"] + 50, abs=1)
    page.click("#zoom-in")
    assert page.locator(".node.selected").bounding_box()["width"] > before["width"] * 1.3


def test_names_stay_text_in_the_page(browser):
    page = open_page(browser, graph_def("Relu", HOSTILE))
    page.locator(".node.op").click()
    assert "</script><img" in page.inner_text("#panel")
    assert page.locator("img").count() == 0 and page.title() == "graph.pbtxt"
