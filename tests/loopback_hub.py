"""A loopback server that imitates the Hugging Face Hub, records requests and injects failures."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import close_session, constants

MAIN_COMMIT = "a" * 40


@contextmanager
def redirect_hub(cache_directory):
    """Yield a `LoopbackHub` that the Hub client uses, with its cache in `cache_directory`."""
    server = LoopbackHub()
    url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(constants, "ENDPOINT", server.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
        patch.setattr(constants, "HF_HUB_CACHE", str(cache_directory))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        # The client reads the proxy settings when it creates its session.
        close_session()
        try:
            yield server
        finally:
            server.stop()
            close_session()


class LoopbackHub(ThreadingHTTPServer):
    """Serves `files` by base name, under any directory, repository and revision.

    `failure` is None, an HTTP status, "dropped" (half of each body) or "stalled" (no response).
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requested_paths = []
        self.failure = None
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class RequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_headers()

    def do_GET(self):
        body = self.send_headers()
        self.wfile.write(body[: len(body) // 2] if self.server.failure == "dropped" else body)

    def send_headers(self):
        """Send the status and the headers, and return the body that they describe."""
        hub = self.server
        hub.requested_paths.append(self.path)
        if hub.failure == "stalled":
            hub.stopped.wait()
            return b""
        *_, revision, filename = self.path.split("/")
        status = 200 if filename in hub.files else 404
        if isinstance(hub.failure, int):
            status = hub.failure
        body = hub.files[filename] if status == 200 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        if not isinstance(hub.failure, int):
            self.send_header("X-Repo-Commit", MAIN_COMMIT if revision == "main" else revision)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass
