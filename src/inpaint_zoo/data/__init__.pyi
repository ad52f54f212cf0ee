from .corpus import Corpus as Corpus
from .module import InpaintingDataModule as InpaintingDataModule
