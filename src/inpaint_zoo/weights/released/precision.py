"""Whether weights that were trained in float32 can run in bfloat16."""

import copy
import json
import logging
from contextlib import suppress

import torch

from inpaint_zoo.files import write_text
from inpaint_zoo.fingerprints import digest
from inpaint_zoo.hardware import device_name
from inpaint_zoo.photos import to_tensor
from inpaint_zoo.weights.fast_path import on_fast_path
from inpaint_zoo.weights.released.importing import converted_folder
from inpaint_zoo.weights.saved import Saved

log = logging.getLogger(__name__)

LEAST_AGREEMENT = 40.0


def tolerates_bfloat16(saved: Saved, device: torch.device) -> bool:
    """Probe imported weights once for each kind of hardware and version of torch."""
    assert saved.imported is not None
    hardware = digest(device_name(device).partition(",")[0], torch.__version__)
    record = converted_folder(saved.imported["sha256"]) / f"bfloat16-{hardware}.json"
    with suppress(OSError, ValueError, KeyError):
        return json.loads(record.read_bytes())["decibels"] >= LEAST_AGREEMENT
    decibels = agreement(saved, device)
    chosen = "bfloat16" if decibels >= LEAST_AGREEMENT else "float32"
    log.info(
        "bfloat16 agrees with float32 to %.1f dB on these weights: using %s.", decibels, chosen
    )
    with suppress(OSError):
        write_text(record, json.dumps({"decibels": decibels}))
    return decibels >= LEAST_AGREEMENT


def agreement(saved: Saved, device: torch.device) -> float:
    """Return the PSNR between the two formats' fills, in the worse of two holes."""
    from skimage.data import astronaut

    image = to_tensor(astronaut()[::2, ::2]).expand(2, -1, -1, -1)
    hole = torch.zeros(2, 1, 256, 256, dtype=torch.bool)
    hole[0, :, 64:192, 64:192] = True
    hole[1] = True
    hole[1, :, 43:-43, 43:-43] = False
    exact, reduced = (
        on_fast_path(copy.deepcopy(saved.generator), device, dtype)(image, hole, [0, 1])
        for dtype in (torch.float32, torch.bfloat16)
    )
    errors = (exact - reduced).square().sum((1, 2, 3)) / (3 * hole.sum((1, 2, 3)))
    return float(-10 * errors.nan_to_num(1.0).max().clamp_min(1e-12).log10())
