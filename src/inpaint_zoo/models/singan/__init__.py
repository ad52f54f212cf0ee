"""SinGAN: Learning a Generative Model from a Single Natural Image (Shaham et al., 2019)."""

from inpaint_zoo.models.singan.module import SinGAN
from inpaint_zoo.models.singan.pyramid import Pyramid
from inpaint_zoo.models.singan.schedule import SCHEDULES, SinGANSchedule

__all__ = ["SCHEDULES", "Pyramid", "SinGAN", "SinGANSchedule"]
