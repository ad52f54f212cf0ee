import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

import inpaint_zoo as iz
from inpaint_zoo.masks import ObjectAwareMask, SilhouetteBank, SilhouetteMask
from inpaint_zoo.masks.object_aware import protect
from inpaint_zoo.photos import read_mask


def draws(kind, size, count, instances=None):
    generator, rng = iz.create_mask(kind), np.random.default_rng(0)
    return (generator(size, rng, instances) for _ in range(count))


class Scripted(iz.MaskGenerator):
    def __init__(self, *holes):
        self.holes = list(holes)

    def draw(self, size, rng, instances):
        return self.holes.pop(0)


def box(top, left, bottom, right, side=100):
    mask = np.zeros((side, side), bool)
    mask[top:bottom, left:right] = True
    return mask


# The mean, and the 25% and 75% quantiles, of the authors' generators at 512 px.
PUBLISHED = {
    "free-form": (0.644, 0.538, 0.777),
    "rectangles": (0.433, 0.272, 0.589),
    "wide": (0.261, 0.152, 0.374),
    "medium": (0.275, 0.154, 0.389),
    "thin": (0.286, 0.175, 0.401),
}


@pytest.mark.parametrize("kind", PUBLISHED)
@pytest.mark.parametrize("size", [(64, 64), (512, 512), (150, 700)])
def test_hole_shares_are_the_authors_at_any_size(kind, size):
    shares = [hole.mean() for hole in draws(kind, size, 800)]
    found = [np.mean(shares), *np.quantile(shares, [0.25, 0.75])]
    assert found == pytest.approx(PUBLISHED[kind], abs=0.03)
    assert max(shares) <= (1 if kind in ("free-form", "rectangles") else 0.5)


def test_the_border_is_the_outpainting_paper_s():
    assert np.array_equal(next(draws("border", (192, 192), 1)), ~box(32, 32, 160, 160, 192))


def test_a_random_border_hides_up_to_a_quarter_on_each_side():
    margins = []
    for hole in draws("random-border", (100, 200), 200):
        ((rows, columns),) = ndimage.find_objects((~hole).astype(int))
        assert not hole[rows, columns].any()
        margins.append([rows.start, 100 - rows.stop, columns.start / 2, 100 - columns.stop / 2])
    assert (np.min(margins, 0) <= 1).all()
    assert np.max(margins, 0) == pytest.approx([24.5] * 4, abs=0.5)


def test_a_mixture_follows_its_weights():
    border = next(draws("border", (32, 32), 1))
    is_border = [np.array_equal(h, border) for h in draws({"wide": 4, "border": 1}, (32, 32), 600)]
    assert np.mean(is_border) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("choice", ["wyde", [], {"wide": -1}, {"wide": 0}])
def test_bad_choices_are_refused(choice):
    with pytest.raises(iz.UserError):
        iz.create_mask(choice)


def test_only_instances_covered_by_more_than_half_leave_the_hole_and_their_rim_stays():
    hole = box(0, 0, 100, 50)
    swallowed, over_half, half = box(5, 5, 25, 25), box(30, 39, 50, 59), box(60, 40, 80, 60)
    found = protect(hole, np.stack([swallowed, over_half, half]), rim=2)
    assert np.array_equal(found, hole & ~box(7, 7, 23, 23) & ~box(32, 41, 48, 57))


def test_protection_on_random_discs():
    rng = np.random.default_rng(0)
    rows, columns = np.ogrid[:96, :96]
    for first in draws("free-form", (96, 96), 60):
        labels = np.zeros((96, 96), int)
        for label, (y, x, radius) in enumerate(rng.integers((0, 0, 4), (96, 96, 20), (5, 3)), 1):
            labels[np.hypot(rows - y, columns - x) < radius] = label
        generator = ObjectAwareMask()
        generator.first_mask = Scripted(*[first] * 5)
        hole = generator((96, 96), rng, labels)
        assert np.array_equal(hole[labels == 0], first[labels == 0])
        for instance in (labels == label for label in np.unique(labels)[1:]):
            if first[instance].mean() > 0.5:
                assert not hole[ndimage.binary_erosion(instance)].any()
            else:
                assert np.array_equal(hole[instance], first[instance])


def test_a_hole_under_5_percent_is_drawn_again_up_to_five_times():
    small, enough, last = box(0, 0, 4, 100), box(0, 0, 5, 100), box(0, 0, 1, 100)
    generator, rng = ObjectAwareMask(), np.random.default_rng(0)
    generator.first_mask = Scripted(small, small, enough, small, small, small, small, last, enough)
    assert np.array_equal(generator((100, 100), rng), enough)
    assert np.array_equal(generator((100, 100), rng), last)


def test_the_first_mask_has_the_paper_s_odds():
    with_bank = ObjectAwareMask(SilhouetteBank([box(0, 0, 30, 30)])).first_mask.shares
    assert with_bank == pytest.approx({"free-form": 0.45, "silhouettes": 0.45, "rectangles": 0.1})
    without = ObjectAwareMask().first_mask.shares
    assert without == pytest.approx({"free-form": 9 / 11, "rectangles": 2 / 11})


def test_silhouettes_are_shifted_round_the_frame_and_dilated_at_random():
    silhouette = box(100, 100, 156, 156, 256)
    holes = np.stack(list(draws(SilhouetteMask(SilhouetteBank([silhouette])), (256, 256), 300)))
    areas = holes.sum((1, 2))
    assert holes.any(0).all()
    assert silhouette.sum() < areas.min() < 60**2
    assert len(set(areas[areas < 76**2])) > 8
    assert any(hole[0].any() and hole[-1].any() and ndimage.label(hole)[1] == 2 for hole in holes)


def test_masks_are_read_as_people_save_them(tmp_path):
    hole = box(16, 24, 56, 72)
    white = Image.fromarray(hole).convert("L")
    clear = Image.new("RGBA", white.size)
    clear.putalpha(white)
    files = {
        "plain.png": white,
        "one-bit.png": white.convert("1"),
        "opaque.png": white.convert("RGBA"),
        "lossy.jpg": white,
        "zero-one.png": Image.fromarray(hole.astype(np.uint8)),
        "deep.png": Image.fromarray(hole.astype(np.uint16) * 65535),
        "palette.png": ImageOps.colorize(white, "black", "maroon").quantize(2),
        "clear.png": clear,
    }
    for name, image in files.items():
        image.save(tmp_path / name)
        assert np.array_equal(read_mask(tmp_path / name), hole), name
    assert np.array_equal(next(draws(tmp_path, (50, 50), 1)), hole[::2, ::2])


def test_a_mask_file_without_a_hole_is_named(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "black.png")
    with pytest.raises(iz.UserError, match=r"black\.png has no hole"):
        next(draws(tmp_path, (8, 8), 1))


def test_the_256_px_settings_of_lama_have_their_own_hole_fractions():
    fractions = {
        name: np.mean([mask.mean() for mask in draws(f"{name}-256", (256, 256), 1500)])
        for name in ("wide", "medium", "thin")
    }
    assert fractions["medium"] == pytest.approx(0.245, abs=0.015)
    for name in ("wide", "thin"):
        assert fractions[name] == pytest.approx(PUBLISHED[name][0], abs=0.025)
