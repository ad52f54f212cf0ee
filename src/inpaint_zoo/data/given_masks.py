"""A test set whose masks are files that came with its images."""

import os
from pathlib import Path

import numpy as np

from inpaint_zoo.data.cases import CaseSet
from inpaint_zoo.data.mask_directories import MaskPairing
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.masks import MaskChoice, MaskGenerator
from inpaint_zoo.photos import check_polarity, read_mask, read_photo, split_polarity
from inpaint_zoo.photos.polarity import Polarity

KIND = "given"


def parse_given_mask_type(masks: MaskChoice | None) -> tuple[bool, Polarity | None]:
    """Return whether `masks` is `given`, `white:given` or `black:given`, and the polarity."""
    is_single = masks is None or isinstance(masks, str | os.PathLike | MaskGenerator)
    mask_types = [masks] if is_single else list(masks)  # type: ignore[arg-type]
    for mask_type in mask_types:
        if isinstance(mask_type, str) and split_polarity(mask_type)[1] == KIND:
            if len(mask_types) > 1:
                raise UserError(
                    f"--masks {mask_type} keeps each image at its own size, so it cannot be "
                    "combined with other mask types. Run one benchmark for each."
                )
            return True, split_polarity(mask_type)[0]
    return False, None


class GivenMaskCases(CaseSet):
    """A case for each pair, at the image's own size. Opening the set checks every pair."""

    size = None
    resizing = "each at its own size"

    def __init__(
        self,
        folder: Path,
        pairing: MaskPairing,
        polarity: Polarity | None,
        seed: int,
        remarks: Remarks,
    ) -> None:
        self.folder, self.pairing, self.polarity, self.seed = folder, pairing, polarity, seed
        self.names, self.kinds = list(pairing.pairs), [KIND]
        errors, mask_fractions = list(pairing.errors), []
        for index in range(len(self.names)):
            try:
                mask_fractions.append(float(self.read(index)[1][KIND].mean()))
            except UserError as error:
                errors.append(str(error).rstrip("."))
        if errors:
            raise UserError(
                f"{folder} is a test set of images and masks, with errors: {listing(errors)}. Fix "
                "or remove those files."
                + " To draw masks instead, name a type with --masks."
                * bool(pairing.mask_directories)
            )
        if polarity is None:
            check_polarity(mask_fractions, folder, KIND)
        for warning in pairing.warnings:
            remarks.add(warning)
        if len({image for image, _ in pairing.pairs.values()}) < len(self.names):
            remarks.add(
                "Some test photos have several masks. Each pair counts as a photo of its own, so "
                "the intervals are too narrow."
            )

    def source(self, place: int) -> Path:
        return self.pairing.pairs[self.names[place]][0]

    def read(self, place: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        image_file, mask_file = self.pairing.pairs[self.names[place]]
        # LaMa takes any value above 0 for the hole. A JPEG's ringing would join it.
        is_lama_png = mask_file.suffix == ".png" and not self.pairing.mask_directories
        pixels = read_photo(image_file)
        mask = read_mask(mask_file, 0 if is_lama_png else 0.5, self.polarity)
        if mask.shape != pixels.shape[:2]:
            actual, expected = (f"{array.shape[1]}x{array.shape[0]}" for array in (mask, pixels))
            raise UserError(f"{mask_file} is {actual} px, but its image is {expected} px")
        if not mask.any() or mask.all():
            raise UserError(f"{mask_file} {'is all hole' if mask.any() else 'has no hole'}")
        return pixels, {KIND: mask}
