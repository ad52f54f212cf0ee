"""The page's controls, and what each one calls."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from inpaint_zoo.brush_page.easel import FORMATS, Easel, Edit, Result, Upload
from inpaint_zoo.editing.margins import PAPER_SHARE, Margins
from inpaint_zoo.errors import UserError

CANVAS_SIDE = 1024
SIDES = list(Margins._fields)
START = "Drop a photo to begin."
# Gradio's cells are square, so a wide one would hide half of its result behind a scroll bar.
CSS = """
#results .thumbnail-item { aspect-ratio: auto; height: 420px; }
#results .grid-wrap { max-height: none; }
"""


def create_page(easel: Easel, chosen: Sequence[str]) -> gr.Blocks:
    with gr.Blocks(title="inpaint-zoo studio", analytics_enabled=False, fill_width=True) as page:
        upload = gr.State()
        gr.Markdown("# inpaint-zoo studio")
        with gr.Row():
            with gr.Column(scale=3):
                # The brush gets a small upright copy. The file itself is what the models edit.
                canvas = gr.ImageEditor(
                    label="Brush over what should go",
                    type="pil",
                    format="png",
                    sources=(),
                    transforms=(),
                    buttons=[],
                    layers=False,
                    brush=gr.Brush(colors=[("#ff00ff", 0.6)], color_mode="fixed"),
                    height=560,
                    elem_id="canvas",
                )
            with gr.Column(scale=2):
                file = gr.File(label="Photo", height=130, elem_id="photo")
                models = gr.CheckboxGroup(list(easel.models), value=list(chosen), label="Models")
                with gr.Row():
                    format = gr.Dropdown(FORMATS, label="Download as")
                    seed = gr.Number(0, precision=0, minimum=0, label="Seed")
                strip_metadata = gr.Checkbox(label="Strip metadata, such as the GPS position")
                with gr.Tab("Inpaint"):
                    fill = gr.Button("Fill the hole", variant="primary")
                with gr.Tab("Outpaint"):
                    sides = gr.CheckboxGroup(SIDES, value=SIDES, label="Sides")
                    percent = gr.Slider(
                        1, 100, 100 * PAPER_SHARE, step=1, label="Border, in % of the short side"
                    )
                    harmonize = gr.Checkbox(label="Give it the photo's own texture")
                    extend = gr.Button("Extend the photo", variant="primary")
                # A text box shows a file's name as it is. Gradio's pop-ups would read it as HTML.
                message = gr.Textbox(START, label="Status", interactive=False)
        gallery = gr.Gallery(
            label="Results",
            format="png",
            columns=3,
            height="auto",
            object_fit="contain",
            buttons=["fullscreen"],
            elem_id="results",
        )
        downloads = gr.File(label="Full size", interactive=False, elem_id="downloads")

        def open_photo(path: str | None) -> tuple[Any, ...]:
            try:
                opened = Upload.read(Path(path)) if path else None
            except UserError as error:
                return None, None, f"{error} Drop another photo.", None
            if opened is None:
                return None, None, START, None
            width, height = opened.picture.size
            found = f"{opened.name} is {width}x{height} px. Brush a hole, or choose a border."
            return opened, opened.picture.preview(CANVAS_SIDE), found, gr.skip()

        def wipe_strokes(photo: Upload | None) -> Any:
            return photo.picture.preview(CANVAS_SIDE) if photo else gr.skip()

        def compare(given: dict[Any, Any], plan: Callable[[Upload], Edit]) -> Iterator[Any]:
            results: list[Result] = []
            failures: list[str] = []

            def shown(*lines: str) -> tuple[Any, ...]:
                pictures = [(result.preview, result.model) for result in results]
                files = [str(result.file) for result in results]
                return pictures, files or None, "\n".join([*failures, *lines])

            try:
                if (photo := given[upload]) is None:
                    raise UserError(f"There is no photo yet. {START}")
                edit = plan(photo.strip_metadata() if given[strip_metadata] else photo)
                yield shown("Working.")
                for outcome in easel.compare(photo, edit, given[models], given[format]):
                    if isinstance(outcome, Result):
                        results.append(outcome)
                    else:
                        failures.append(str(outcome))
                    yield shown("Working.")
                yield shown(f"Done: {len(results)} of {len(given[models])}.")
            except UserError as error:
                yield gr.skip(), gr.skip(), str(error)

        def inpaint(given: dict[Any, Any]) -> Iterator[Any]:
            strokes = (given[canvas] or {}).get("layers", ())
            yield from compare(given, lambda photo: photo.filling(strokes, given[seed] or 0))

        def outpaint(given: dict[Any, Any]) -> Iterator[Any]:
            border = (given[sides], given[percent] / 100, given[harmonize], given[seed] or 0)
            yield from compare(given, lambda photo: photo.extending(*border))

        for event in (file.upload, file.clear):
            event(open_photo, file, [upload, canvas, message, file], api_visibility="private")
        canvas.clear(wipe_strokes, upload, canvas, api_visibility="private")
        common = {upload, models, format, seed, strip_metadata}
        outputs = [gallery, downloads, message]
        in_turn: dict[str, Any] = {"concurrency_id": "models", "api_visibility": "private"}
        fill.click(inpaint, {*common, canvas}, outputs, **in_turn)
        extend.click(outpaint, {*common, sides, percent, harmonize}, outputs, **in_turn)
    return page
