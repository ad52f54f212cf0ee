import pytest
import torch
from PIL import Image

from inpaint_zoo.pretrained.segmenters import PanopticSegmenter
from tests.test_annotate import tiny_mask2former


@pytest.mark.parametrize(
    ("image_size", "input_size"),
    [((96, 48), (768, 384)), ((640, 416), (640, 416))],
)
def test_mask2former_keeps_the_resolution_whatever_its_processor_says(
    image_size, input_size, tmp_path
):
    segmenter, input_sizes = PanopticSegmenter(tiny_mask2former(tmp_path, label=3)), []
    segmenter.load(torch.device("cpu"), torch.float32)
    segmenter.network.network.register_forward_pre_hook(
        lambda module, args, kwargs: input_sizes.append(kwargs["pixel_values"].shape[2:]),
        with_kwargs=True,
    )
    (instance,) = segmenter(Image.new("RGB", image_size))
    assert input_sizes == [input_size[::-1]]
    assert instance.mask.shape == image_size[::-1]
