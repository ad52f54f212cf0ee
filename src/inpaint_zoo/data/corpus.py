"""The photos of a run or a benchmark, with their annotations and silhouettes, each found once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from inpaint_zoo.data.annotations import Annotations
from inpaint_zoo.data.cases import CaseSet
from inpaint_zoo.data.evaluation import DrawnCases
from inpaint_zoo.data.frozen import FrozenCases, is_frozen
from inpaint_zoo.data.given_masks import GivenMaskCases, parse_given_mask_type
from inpaint_zoo.data.lama_layout import pair_lama_layout
from inpaint_zoo.data.mask_directories import pair_mask_directories
from inpaint_zoo.data.photo_set import PhotoSet
from inpaint_zoo.data.remarks import Remarks
from inpaint_zoo.data.samples import TEST_CAVEAT
from inpaint_zoo.data.sources import (
    SAMPLES,
    data_folder,
    open_splits,
    open_test,
    training_split,
)
from inpaint_zoo.data.splits import Splits
from inpaint_zoo.data.survey import check_photos, check_test_images, collect_silhouettes
from inpaint_zoo.errors import UserError
from inpaint_zoo.files import PathLike
from inpaint_zoo.masks import FolderMask, MaskChoice, Mixture, SilhouetteBank, create_mixture
from inpaint_zoo.masks.kinds import Silhouettes
from inpaint_zoo.photos.finding import list_images

log = logging.getLogger(__name__)

DEFAULT_KINDS = ("wide", "border")
DEFAULT_SIZE = 256


class Corpus:
    """Nothing is read until it is asked for.

    Args:
        data: a folder of photos, a COCO folder, `samples` or `places365`. None if nothing trains.
        test: other photos, or a frozen set, to test on. None of them is trained on.
        annotations: a COCO JSON file, in place of any that lies with the photos.
        silhouettes: a folder of object masks, in place of the training photos' instances.
    """

    def __init__(
        self,
        data: PathLike | None,
        test: PathLike | None = None,
        annotations: PathLike | None = None,
        silhouettes: PathLike | None = None,
    ) -> None:
        self.data, self.test = data, test
        self.annotation_file = None if annotations is None else Path(annotations)
        self.silhouette_folder = None if silhouettes is None else Path(silhouettes)
        self.remarks = Remarks()
        self.annotations: dict[Path, Annotations | None] = {}
        self._checked: dict[bool, PhotoSet] = {}
        self._checked_masks: set[Path] = set()
        self._test_warnings: list[str] = []

    @cached_property
    def splits(self) -> Splits:
        if self.data is None:
            raise UserError("There are no training photos. Name them with --data.")
        return open_splits(self.data, self.test, self.remarks.add)

    @cached_property
    def test_photos(self) -> PhotoSet:
        if self.test is None:
            return self.splits.test
        return open_test(self.test, self._test_warnings.append)

    def training_photos(self, with_instances: bool) -> PhotoSet:
        if with_instances not in self._checked:
            photos = self.annotated(self.splits.train) if with_instances else self.splits.train
            check_photos(photos, self.remarks)
            self._checked[with_instances] = photos
        return self._checked[with_instances]

    def masks(self, choice: MaskChoice, silhouettes: Silhouettes | None = None) -> Mixture:
        mixture = create_mixture(choice, silhouettes or (lambda: self.silhouettes))
        for kind in mixture.kinds.values():
            if isinstance(kind, FolderMask) and kind.folder not in self._checked_masks:
                self._require_apart_from_photos(kind)
                kind.check_files()
                self._checked_masks.add(kind.folder)
        return mixture

    def evaluation_set(
        self,
        photos: PhotoSet,
        masks: MaskChoice,
        size: int,
        seed: int,
        silhouettes: Silhouettes | None = None,
    ) -> DrawnCases:
        mixture = self.masks(masks, silhouettes)
        photos = self.annotated(photos) if mixture.uses_instances else photos
        return DrawnCases(photos, mixture.kinds, size, seed, self.remarks)

    def test_cases(self, masks: MaskChoice | None, size: int | None, seed: int) -> CaseSet:
        """Return the test set. A frozen one, or one with mask files, brings its size and masks."""
        if self.test is not None and is_frozen(folder := data_folder(self.test)):
            named: Any = [masks] if isinstance(masks, str) else masks
            frozen = FrozenCases(folder, named)
            for note in frozen.manifest.notes:
                self.remarks.add(note)
            return frozen
        if (given_cases := self._open_given_masks(masks, seed)) is not None:
            return given_cases
        self._add_test_warnings()
        if (self.test or self.data) == SAMPLES:
            self.remarks.add(TEST_CAVEAT)
        kinds, side = DEFAULT_KINDS if masks is None else masks, size or DEFAULT_SIZE
        cases = self.evaluation_set(self.test_photos, kinds, side, seed, self._test_silhouettes)
        check_test_images(cases.photos)
        return cases

    def _open_given_masks(self, masks: MaskChoice | None, seed: int) -> GivenMaskCases | None:
        """Return None if masks are to be drawn. The `masks/` of training data may be labels."""
        is_given, polarity = parse_given_mask_type(masks)
        images, data = self.test_photos, self.test or self.data
        pairing = pair_lama_layout(images)
        if pairing.pairs and not (is_given or masks is None):
            raise UserError(f"{self.test} has LaMa's layout, with its own masks. Drop --masks.")
        if data and not pairing.pairs and (is_given or (masks is None and self.test)):
            pairing = pair_mask_directories(data_folder(data), images)
        if pairing.pairs or pairing.mask_directories:
            self._add_test_warnings(pairing.mask_directories)
            return GivenMaskCases(images.folder, pairing, polarity, seed, self.remarks)
        if is_given:
            raise UserError(
                f"--masks given needs a test set with its own masks, and {data} has none: neither "
                "images/NAME.EXT with masks/NAME.EXT, nor NAME.EXT with NAME_mask.EXT."
            )
        return None

    def _add_test_warnings(self, mask_directories: Sequence[Path] = ()) -> None:
        """Report the skipped test files, which do not include the `mask_directories` in use."""
        if self.test and mask_directories:
            open_test(self.test, self.remarks.add, mask_directories)
        else:
            for warning in self._test_warnings:
                self.remarks.add(warning)

    @cached_property
    def silhouettes(self) -> SilhouetteBank:
        return self._bank(self.training_photos(with_instances=True))

    def _test_silhouettes(self) -> SilhouetteBank:
        """They come from the test data's own training split, whatever the models train on."""
        if self.test is None:
            return self.silhouettes
        photos = training_split(self.test)
        return self._bank(None if photos is None else self.annotated(photos))

    def _bank(self, photos: PhotoSet | None) -> SilhouetteBank:
        if self.silhouette_folder is not None:
            self._require_apart_from_photos(FolderMask(self.silhouette_folder))
            return SilhouetteBank.from_folder(self.silhouette_folder)
        bank = SilhouetteBank() if photos is None else collect_silhouettes(photos)
        if not bank:
            whose = f"the test set {self.test}" if photos is None else photos.folder
            self.remarks.add(
                f"No training photo supplies a silhouette for {whose}, so its object-aware masks "
                "are drawn from their free-form and rectangle branches alone."
            )
        return bank

    def _require_apart_from_photos(self, masks: FolderMask) -> None:
        first = (masks.folder / masks.names[0]).resolve()
        for root in (data_folder(data).resolve() for data in (self.data, self.test) if data):
            if (
                first.is_relative_to(root)
                and first.relative_to(root).as_posix() in list_images(root).names
            ):
                raise UserError(
                    f"The masks in {masks.folder} lie among the photos of {root}, and would be "
                    "taken for photos. Move them out of that folder."
                )

    def annotated(self, photos: PhotoSet) -> PhotoSet:
        folder = photos.folder
        if folder not in self.annotations:
            found = self.annotations[folder] = photos.find_annotations(self.annotation_file)
            if found is None:
                self.remarks.add(
                    f"The photos in {folder} have no annotations, so no instance can be protected "
                    "by object-aware masks. `inpaint-zoo annotate` labels a folder."
                )
            else:
                log.info("Instances of %s: %s.", folder, found.description)
                for warning in found.warnings:
                    self.remarks.add(warning)
        return replace(photos, annotations=self.annotations[folder])
