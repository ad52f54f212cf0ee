from .loading import Weights as Weights
from .loading import is_weights as is_weights
from .loading import load as load
from .loading import read_generator as read_generator
from .saved import save as save
