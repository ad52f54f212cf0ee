# Cloning from the image itself: 5,000 parameters, which learn in minutes.
size: 128
batch_size: 4
validate_every: 500
generator: {class: CloningGenerator}
losses:
  l1: {class: L1Loss, weight: 0.5, known: 0}
  perceptual:
    class: PerceptualLoss
    trunk: resnet18.a1_in1k
    stages: [0, 1, 2, 3]
    output: composite
    distance: cosine
    jitter: 8
generator_optimizer:
  class: Adam
  learning_rate: 0.005
  betas: [0.9, 0.99]
  clip: 1
  schedule: {class: Ramp, points: [[0, 0.1], [0.04, 1], [0.5, 1], [1, 0.02]]}
