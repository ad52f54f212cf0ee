"""`studio`: serve the brush page to this machine alone."""

import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

from pydantic import Field

from inpaint_zoo.benchmarking.naming import Models, named, require_distinct
from inpaint_zoo.brush_page.easel import Easel
from inpaint_zoo.errors import UserError
from inpaint_zoo.hardware import Device, Precision, choose_device, choose_dtype
from inpaint_zoo.parts import checked
from inpaint_zoo.weights.catalogue import DEFAULT_WEIGHTS, RELEASES
from inpaint_zoo.weights.loading import FLOORS

LOOPBACK = "127.0.0.1"
LARGEST_UPLOAD = "500mb"


def studio(
    models: Models = DEFAULT_WEIGHTS,
    *,
    port: int | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Serve the page until the process or the notebook's cell is interrupted.

    Args:
        models: the weights to compare, in a list or by name. The floors are always on offer.
        port: by default the first free one from 7860.
    """
    if find_spec("gradio") is None:
        raise UserError("The studio needs Gradio. Install the extra: pip install '.[studio]'.")
    port = checked(port, Annotated[int, Field(ge=1, le=65535)] | None, "port")
    choose_dtype(precision, choose_device(device))
    given = named(models)
    require_distinct(chosen := [name for name, _ in given])
    with suppress(KeyboardInterrupt), _private_folder() as folder:
        easel = Easel({name: name for name in FLOORS} | dict(given), folder, device, precision)
        for name in chosen:
            if name not in RELEASES:  # A download waits until someone asks for that model.
                easel.inpainter(name)
        _serve(easel, chosen, port)


@contextmanager
def _private_folder() -> Iterator[Path]:
    """Yield the only folder that Gradio will serve. It goes, photos and all, even on a signal."""
    # Gradio's variables could share the page or further folders, and its own folder is common to
    # every app on the machine.
    others = {name: value for name, value in os.environ.items() if not name.startswith("GRADIO_")}
    # Gradio calls its own server as it starts, and would do so through a proxy.
    direct = filter(None, (others.get("no_proxy"), others.get("NO_PROXY"), LOOPBACK))
    others["no_proxy"] = ",".join(direct)
    fatal = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    caught = [each for each in fatal if signal.getsignal(each) is signal.SIG_DFL]
    for each in caught:
        signal.signal(each, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="inpaint-zoo-studio-") as folder:
            own = {"GRADIO_TEMP_DIR": folder, "GRADIO_ANALYTICS_ENABLED": "False"}
            with patch.dict(os.environ, others | own, clear=True):
                yield Path(folder)
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)


def _serve(easel: Easel, chosen: list[str], port: int | None) -> None:
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from inpaint_zoo.brush_page.page import CSS, create_page

    # A web site could otherwise point a name of its own at loopback, and read the page's answers.
    local_names = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    page = create_page(easel, chosen)
    try:
        _, address, _ = page.launch(
            server_name=LOOPBACK,
            server_port=port,
            share=False,
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
            css=CSS,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            max_file_size=LARGEST_UPLOAD,
            app_kwargs={"middleware": [local_names]},
        )
    except OSError as error:
        raise UserError(f"Port {port or 7860} cannot be used. Choose another --port.") from error
    try:
        print(f"The studio is at {address}. Press Ctrl-C to stop it.", flush=True)
        while True:
            time.sleep(1)
    finally:
        page.close(verbose=False)
