"""The studio as a user meets it: the real command, in a real Chromium."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import inpaint_zoo as iz
from inpaint_zoo.brush_page.easel import Easel, Upload
from tests.helpers import coffee, displayed

PATIENCE = 90_000


@contextmanager
def serving(*arguments, stop=signal.SIGTERM, **variables):
    command = [sys.executable, "-m", "inpaint_zoo", "studio", *map(str, arguments)]
    options = {"env": os.environ | variables, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield re.search(r"http://[\d.:]+/", process.stdout.readline())[0]
        finally:
            process.send_signal(stop)
    assert process.returncode == 0


def download(page, index):
    with page.expect_download() as started:
        page.locator("#downloads a").nth(index).click()
    return started.value.suggested_filename, np.asarray(displayed(started.value.path()))


def test_a_rotated_phone_photo_is_brushed_and_comes_back_whole(browser, finished_run, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(coffee((3024, 4032))).save("phone.jpg", exif=exif, quality=90)
    upright = np.asarray(displayed("phone.jpg"))
    assert upright.shape == (4032, 3024, 3)
    Path("broken.jpg").write_text("no photo")
    private = tmp_path / "temporary"
    private.mkdir()
    # A user's settings for other Gradio apps must not open this one up.
    loose = {"GRADIO_ALLOWED_PATHS": str(tmp_path), "GRADIO_ANALYTICS_ENABLED": "True"}

    with serving("--models", finished_run, "pyramid", TMPDIR=str(private), **loose) as address:
        assert address.startswith("http://127.0.0.1:")
        page, elsewhere = browser.new_page(viewport={"width": 1280, "height": 1000}), []
        page.set_default_timeout(PATIENCE)
        outside = re.compile(rf"^https?://(?!{re.escape(address.removeprefix('http://'))})")
        page.route(outside, lambda route: (elsewhere.append(route.request.url), route.abort()))
        page.goto(address)

        def expect_status(words):
            expect(page.get_by_label("Status")).to_have_value(re.compile(words), timeout=PATIENCE)

        fill = page.get_by_role("button", name="Fill the hole")
        fill.click()
        expect_status("no photo yet")
        page.locator("#photo input[type=file]").set_input_files("broken.jpg")
        expect_status("^Cannot read broken.jpg: it is not in a known image format")
        page.locator("#photo input[type=file]").set_input_files("phone.jpg")
        expect_status("3024x4032 px")
        page.locator("#canvas").get_by_label("Brush", exact=True).click()
        fill.click()
        expect_status("Nothing is brushed")

        # The photo is centred, so this is a level stroke in its upper right quarter.
        box = page.locator("#canvas canvas").first.bounding_box()
        x, y = box["x"] + box["width"] / 2 + 50, box["y"] + box["height"] / 4
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 70, y, steps=4)
        page.mouse.up()
        fill.click()
        expect_status("Done: 2 of 2")
        results = dict(download(page, index) for index in range(2))
        assert list(results) == ["phone-finished.png", "phone-pyramid.png"]
        assert not np.array_equal(*results.values())
        for result in results.values():
            assert result.shape == upright.shape
            rows, columns = np.nonzero((result != upright).any(2))
            assert rows.max() < 4032 / 2 and columns.min() > 3024 / 2
            assert np.ptp(columns) > 2 * np.ptp(rows) > 100
            assert len(rows) > 0.6 * np.ptp(rows) * np.ptp(columns)

        # Another photo starts without the first one's strokes.
        served = page.locator("#downloads a").first.get_attribute("href")
        Image.fromarray(coffee()).save("cup.png")
        page.locator("#photo").get_by_label("Clear").click()
        page.locator("#photo input[type=file]").set_input_files("cup.png")
        expect_status("301x203 px")
        fill.click()
        expect_status("Nothing is brushed")

        page.get_by_role("checkbox", name="finished").uncheck()
        page.get_by_role("tab", name="Outpaint").click()
        for side in ("top", "bottom", "right"):
            page.get_by_label(side, exact=True).uncheck()
        page.get_by_role("button", name="Extend the photo").click()
        expect_status("Done: 1 of 1")
        assert np.array_equal(download(page, 0)[1][:, 51:], coffee())
        assert page.locator("#results .grid-wrap").evaluate("e => e.scrollHeight <= e.clientHeight")

        with httpx.Client(base_url=address, trust_env=False) as client:
            assert client.get(served).status_code == 200
            assert client.get(served, headers={"Host": "example.invalid"}).status_code == 400
            assert client.get(f"gradio_api/file={tmp_path / 'phone.jpg'}").status_code == 403
            assert client.get("config").json()["analytics_enabled"] is False
        assert elsewhere == []
        assert list(private.rglob("phone.jpg"))
        page.close()
    assert not list(private.rglob("phone*"))


def test_it_gives_what_inpaint_and_outpaint_give_and_outlives_a_failing_model(tmp_path):
    Image.fromarray(coffee()).save("cup.png")
    upload, layer = Upload.read(Path("cup.png")), Image.new("RGBA", (301, 203))
    layer.paste((255, 0, 255, 150), (40, 50, 90, 80))
    easel = Easel({"gone": "no-such-run", "telea": "telea"}, tmp_path, "cpu", 32)
    hole = np.asarray(layer)[..., 3] > 0
    for edit, expected in [
        (upload.filling([layer], 0), iz.inpaint(coffee(), hole, "telea", dilate=0)),
        (upload.extending(["top"], 0.1, False, 0), iz.outpaint(coffee(), model="telea", top=20)),
    ]:
        failure, result = easel.compare(upload, edit, ["gone", "telea"], "png")
        assert str(failure).startswith("gone: There are no weights")
        assert np.array_equal(displayed(result.file), expected)
    with pytest.raises(iz.UserError, match="whole photo is brushed"):
        upload.filling([Image.new("RGBA", (30, 20), "red")], 0)
    with pytest.raises(iz.UserError, match="No side is chosen"):
        upload.extending([], 0.1, False, 0)
    with pytest.raises(iz.UserError, match="No model is chosen"):
        next(easel.compare(upload, edit, [], "png"))


def test_an_upload_can_be_stripped_of_its_metadata(tmp_path):
    Image.fromarray(coffee()).save("cup.jpg", comment="Secret")
    upload, easel = Upload.read(Path("cup.jpg")), Easel({"telea": "telea"}, tmp_path, "cpu", 32)
    for source, is_kept in ((upload, True), (upload.strip_metadata(), False)):
        edit = source.extending(["top"], 0.1, False, 0)
        (result,) = easel.compare(source, edit, ["telea"], "jpg")
        assert (b"Secret" in result.file.read_bytes()) == is_kept


def test_it_starts_behind_a_proxy_and_clears_up_when_its_terminal_closes(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        variables = {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": "", "TMPDIR": str(tmp_path)}
        with serving("--models=telea", stop=signal.SIGHUP, **variables) as address:
            assert httpx.get(address, trust_env=False).status_code == 200
            assert list(tmp_path.glob("inpaint-zoo-studio-*"))
    assert not list(tmp_path.glob("inpaint-zoo-studio-*"))


def test_what_keeps_it_from_starting_is_named(refused, monkeypatch):
    assert "A recipe has no weights" in refused("studio", "--models=lama-small")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in refused("studio", f"--port={port}")
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert ".[studio]" in refused("studio")
