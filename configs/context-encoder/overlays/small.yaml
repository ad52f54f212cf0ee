size: 128
batch_size: 4
validate_every: 1000
generator: {width: 16, bottleneck: 256, doubling: NoisyDoubling}
generator_wrapper: {class: WarmStart, gain: 0.3, follow_contrast: true}
discriminator?: {width: 8}
losses:
  l1: {weight: 0.5}
  adversarial?:
    weight: {class: Ramp, points: [[0, 0], [0.2, 0.02]]}
  # The paper has none. The other families' -small recipes have this one, so the networks compare.
  perceptual:
    class: PerceptualLoss
    trunk: resnet18.a1_in1k
    stages: [0, 1, 2, 3]
    output: composite
    distance: cosine
    jitter: 8
generator_optimizer:
  learning_rate: 0.005
  betas: [0.9, 0.99]
  schedule: {class: Ramp, points: [[0, 0.1], [0.04, 1], [0.5, 1], [1, 0.02]]}
discriminator_optimizer: {learning_rate: 0.001, betas: [0, 0.99]}
