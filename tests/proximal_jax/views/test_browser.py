import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 60_000  # ms

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on PATH.")


@pytest.fixture
def address(tmp_path):
    """Of an app started in a folder whose own packages have the names of two of ours."""
    for name in ("experiments", "prior"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise RuntimeError")
    code = "from proximal_jax.views.cli import main; main(['app', '--no-browser', '--port', '0'])"
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            server.stdout.close()
            server.terminate()
            assert server.wait(timeout=30) == 0
        finally:
            server.kill()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        found = browser.new_page(viewport={"width": 1400, "height": 1400})
        found.set_default_timeout(PATIENCE)
        yield found
        browser.close()


def choose(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()
    page.mouse.click(8, 300)  # A list of several stays open.


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return started.value.path()


def test_an_upload_becomes_an_answer_and_a_report(address, page, study, model, awkward, tmp_path):
    (table, roles), requests = study, []
    table.to_csv(tmp_path / "mine.csv", index=False)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    page.get_by_text("My own file").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.csv")
    page.get_by_text("Still to choose").wait_for()
    for role, names in roles.items():
        for name in np.atleast_1d(names).tolist():
            choose(page, role.replace("_", " ").capitalize(), name)
    page.get_by_test_id("stSidebar").get_by_role("button", name="Analyze").click()

    view = page.get_by_role("tabpanel", name="Analyze")
    view.get_by_role("img", name=awkward["x0"]).wait_for()
    expect(view).to_contain_text(f"What is the effect of {awkward['a']} on {awkward['y']}")
    expect(view).to_contain_text(f"{model.ate().estimate:#.3g}")
    effects = pd.read_csv(download(page, "Each row's effect"))
    np.testing.assert_allclose(effects.effect, model.predict(table), atol=1e-6)
    assert "mine.csv" in download(page, "Report").read_text("utf-8")

    assert page.locator("a[href*=link], img[src$='.png']").count() == 0
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []
