"""A Hugging Face vision model together with its image processor."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import nn

from inpaint_zoo.hardware import disable_tf32
from inpaint_zoo.pretrained.transformers_models import load_image_processor, load_model


class VisionModel(nn.Module):
    """`alternative` ends the message if the model cannot be had."""

    def __init__(self, name: str, auto_class: str, alternative: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.processor = load_image_processor(name, alternative)
        self.network = load_model(auto_class, name, alternative).eval()
        self.labels: dict[int, str] = self.network.config.id2label

    @torch.no_grad()
    def run(self, photos: Sequence[Image.Image], **processing: Any) -> Any:
        """Return the network's outputs in float32."""
        device = self.network.device
        inputs = self.processor(images=photos, return_tensors="pt", **processing).to(device)
        uses_bfloat16 = self.dtype != torch.float32
        with torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16), disable_tf32():
            outputs = self.network(**inputs)
        for key, value in outputs.items():
            if isinstance(value, torch.Tensor):
                outputs[key] = value.float()
        return outputs
