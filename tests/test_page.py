import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.report.page import write_page

pytestmark = pytest.mark.slow
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = '</script><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def visit():
    """`visit(path)` opens a page, which must raise no error and ask for no other file."""
    chromium = os.environ.get("FOVEA_TEST_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("put chromium on the PATH, or name it in FOVEA_TEST_CHROMIUM")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)

        def visit(path):
            page = browser.new_page(offline=True)
            page.on("pageerror", faults.append)
            page.on("request", lambda r: r.url == path.as_uri() or faults.append(r.url))
            page.goto(path.as_uri())
            return page

        yield visit
    assert faults == []


@pytest.mark.computes
@pytest.mark.usefixtures("small_batches")
@pytest.mark.long
def test_the_page_holds_every_figure_and_steps_through_trials(visit, tmp_path):
    assert main(["figures", "--out", str(tmp_path), "--trials", "8", "--model", "paper"]) == 0
    names = {path.stem for path in tmp_path.glob("*.png")}
    assert {f"figure{n}" for n in (1, 3, 4, "5a", "5b", 6, 7)} | {"transform-square"} <= names
    assert {"gabor-figure4a", "gabor-fixation-density", "set-size-conjunction"} <= names
    assert all((tmp_path / f"{name}.{kind}").exists() for name in names for kind in ("pdf", "csv"))
    page = visit(tmp_path / "index.html")
    widths = page.locator(".plate img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert len(widths) == len(names) and min(widths) > 300
    assert page.get_attribute("#path", "points") == "64,64"
    page.click("#next")
    page.keyboard.press("ArrowRight")
    assert len(page.get_attribute("#path", "points").split()) == 3
    page.select_option("#trial", "2")
    assert page.inner_text("#status").startswith("After 0 saccades")
    assert page.is_disabled("#back")


def test_names_stay_text_and_overlays_fit_a_wide_colour_picture(visit, tmp_path):
    model = fj.load_model("retinotopic-cifar10")
    model = model.replace(classes=tuple(f"{MARKUP}{n}" for n in range(10)))
    red = np.tile(np.uint8([255, 0, 0]), (1, 16, 16, 1))
    data = fj.Dataset(red, np.zeros(1, np.int32), model.classes, np.full_like(red[..., :1], 255))
    config = fj.DisplayConfig(width=96, height=48, disc=False, noise=0)
    source = fj.ClutterDisplays(data, config, positions=np.array([[80.0, 12.0]]))
    write_page(tmp_path, [], model, source, name=MARKUP, note="")
    page = visit(tmp_path / "index.html")
    assert page.inner_text("#model") == MARKUP
    assert re.match(re.escape(MARKUP) + r"\d: ", page.inner_text("#classes li"))
    assert page.title().startswith("fovea_jax")
    page.locator("#scene").screenshot(path=tmp_path / "scene.png")
    r, g, b = np.moveaxis(fj.read_image(tmp_path / "scene.png"), -1, 0)
    target, ring = np.argwhere((r > 0.9) & (g < 0.1)), np.argwhere((r < 0.1) & (g > b))
    assert target.mean(0) / r.shape == pytest.approx([12 / 48, 80 / 96], abs=0.02)
    assert ring.mean(0) == pytest.approx(target.mean(0), abs=4)
