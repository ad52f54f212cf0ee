"""Giving an outpainted border the texture and the resolution of its photo."""

from inpaint_zoo.editing.harmonizers.base import Harmonizer
from inpaint_zoo.editing.harmonizers.patches import PatchHarmonizer
from inpaint_zoo.errors import UserError, unknown
from inpaint_zoo.files import PathLike
from inpaint_zoo.hardware import Device

__all__ = ["Harmonizer", "PatchHarmonizer", "create_harmonizer"]

_SCHEDULES = {"singan": "fast", "singan-published": "published"}


def create_harmonizer(
    choice: str | Harmonizer | None, pyramid: PathLike | None, device: Device, progress: bool
) -> Harmonizer | None:
    if isinstance(choice, str) and choice in _SCHEDULES:
        # Lightning takes seconds to import, and only this harmonizer needs it.
        from inpaint_zoo.editing.harmonizers.singan import SinGANHarmonizer

        return SinGANHarmonizer(_SCHEDULES[choice], pyramid, device, progress)
    if pyramid is not None:
        raise UserError("--pyramid is SinGAN's. Give --harmonize singan, or leave it out.")
    if choice is None or isinstance(choice, Harmonizer):
        return choice
    if choice != "patches":
        raise unknown("harmonizer", choice, ["patches", *_SCHEDULES])
    return PatchHarmonizer()
