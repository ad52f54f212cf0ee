# The recipe is small already.
size: 128
