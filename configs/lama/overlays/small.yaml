size: 128
batch_size: 4
validate_every: 500
augmentation: flip
generator: {width: 8, blocks: 3, outer_kernel: 3, doubling: NoisyDoubling}
generator_wrapper: {class: WarmStart, gain: 0.7, follow_contrast: true}
discriminator?: {width: 8}
judged: composite
losses:
  l1?: {weight: 0.5, hole: 1, known: 0}
  adversarial?:
    weight: {class: Ramp, points: [[0.7, 0], [1, 0.005]]}
  feature_matching?:
    weight: {class: Ramp, points: [[0.7, 0], [1, 0.005]]}
  perceptual?:
    weight: 1
    trunk: resnet18.a1_in1k
    stages: [0, 1, 2, 3]
    output: composite
    distance: cosine
    jitter: 8
  r1?: {interval: 16}
generator_optimizer:
  learning_rate: 0.005
  betas: [0.9, 0.99]
  schedule: {class: Ramp, points: [[0, 0.1], [0.04, 1], [0.5, 1], [1, 0.02]]}
discriminator_optimizer: {learning_rate: 0.001, betas: [0, 0.99]}
