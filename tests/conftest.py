import functools
import http.server
import os
import shutil
import threading

import pytest
import torch

import inpaint_zoo as iz
from inpaint_zoo.cli import main
from tests.helpers import write_photos


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests away from the user's cache, data sets and wandb account."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INPAINT_ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in [*(n for n in os.environ if n.startswith("WANDB_")), "INPAINT_ZOO_PLACES365"]:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def seeded(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 20)


@pytest.fixture(scope="session")
def finished_run(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "finished"
    return iz.train("cmgan-tiny", data=photos, masks=["wide", "border"], steps=3, out=out).folder


@pytest.fixture
def run(capsys):
    """Run a command that must succeed, and return all that it printed."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out + printed.err

    return run


@pytest.fixture
def refused(capsys):
    """Run a command that must fail, and return its one message."""

    def refused(*arguments):
        status = main([str(argument) for argument in arguments])
        messages = [m for m in capsys.readouterr().err.splitlines() if m.startswith("error: ")]
        assert status != 0
        assert len(messages) == 1
        return messages[0]

    return refused


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve a folder on loopback. Yields the folder and its URL."""
    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{running.server_port}/"
        running.shutdown()


@pytest.fixture(scope="session")
def held_out(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("held-out"), 4, first=50)


@pytest.fixture(scope="session")
def frozen_set(held_out, tmp_path_factory):
    return iz.freeze(held_out, ["wide", "border"], 64, out=tmp_path_factory.mktemp("set")).folder


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """Open a file in a new, offline Chromium profile. Any error or request fails the test."""
    troubles = []

    def open_page(file):
        page = browser.new_context(offline=True).new_page()
        page.on("pageerror", troubles.append)
        page.on("request", lambda r: r.url.startswith("http") and troubles.append(r.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    assert troubles == []
