"""Finding test images in the record of the images that a model was trained on."""

from functools import cached_property

import numpy as np
from tqdm.auto import tqdm

from inpaint_zoo.data import Corpus
from inpaint_zoo.data.sources import test_files
from inpaint_zoo.training.image_hashing import compute_image_digests
from inpaint_zoo.weights.image_record import ImageRecord


class LeakDetector:
    """The test images of `corpus` are hashed once, and only if some record is not empty."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    def check_record(self, record: ImageRecord) -> tuple[int, bool]:
        """Return the number of test images in `record`, and whether that is an exact count."""
        match_count = record.count_matches(self._test_digests) if len(record.digests) else 0
        return match_count, record.is_complete

    def list_warnings(self, subject: str, record: ImageRecord) -> list[str]:
        """Return sentences for the report. `subject` names the weights that `record` belongs to."""
        warnings = []
        match_count, is_complete = self.check_record(record)
        if match_count:
            warnings.append(f"{subject} was trained on {match_count:,} of these test photos.")
        if not is_complete:
            reason = (
                "its record omits the training of the weights that it started or resumed from"
                if len(record.digests)
                else "it has no record of its training images"
            )
            warnings.append(
                f"It cannot be checked whether {subject} was trained on the test photos: {reason}."
            )
        return warnings

    @cached_property
    def _test_digests(self) -> np.ndarray:
        test = self.corpus.test
        files = self.corpus.test_photos.originals() if test is None else test_files(test)
        return compute_image_digests(tqdm(files, "Hashing", unit="file", delay=5, leave=False))
