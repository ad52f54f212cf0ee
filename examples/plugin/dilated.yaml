# lama-small's training, with another generator and one more loss.
base: lama-small
generator: {class: dilated.DilatedGenerator, width: 16}
losses:
  edges: {class: dilated.EdgeLoss, weight: 0.5}
