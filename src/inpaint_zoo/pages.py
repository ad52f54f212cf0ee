"""Self-contained HTML pages, in which every value is escaped."""

import base64
import io
from functools import cache
from typing import Any

import jinja2
import numpy as np
from PIL import Image


def render(package: str, template: str, **values: Any) -> str:
    """Fill in a file from the `templates` folder of `package`. It may extend `page.html`."""
    return _create_environment(package).get_template(template).render(**values)


@cache
def _create_environment(package: str) -> jinja2.Environment:
    """It is cached because it keeps the compiled templates."""
    folders = [jinja2.PackageLoader(name) for name in (package, "inpaint_zoo")]
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_uri(pixels: np.ndarray) -> str:
    """Lossless, so that the page shows the very pixels that were scored."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "WEBP", lossless=True, quality=0, method=1)
    return data_uri(file.getvalue(), "image/webp")
