size: 128
batch_size: 4
validate_every: 500
generator: {channel_base: 1024, max_channels: 32, latent_size: 64, mapping_layers: 2}
# An untrained modulated network's output spans several times the range of a photo.
generator_wrapper: {class: WarmStart, gain: 0.05, follow_contrast: true}
discriminator?: {channel_base: 512, max_channels: 32}
losses:
  l1: {class: L1Loss, weight: 0.5, known: 0}
  adversarial?:
    weight: {class: Ramp, points: [[0.7, 0], [1, 0.01]]}
  perceptual?:
    weight: 1
    trunk: resnet18.a1_in1k
    stages: [0, 1, 2, 3]
    output: composite
    distance: cosine
    jitter: 8
generator_optimizer:
  learning_rate: 0.0125
  betas: [0.9, 0.99]
  clip: 0.02
  schedule: {class: Ramp, points: [[0, 0.1], [0.04, 1], [0.5, 1], [1, 0.02]]}
discriminator_optimizer: {learning_rate: 0.005}
