size: 128
batch_size: 4
masks: [wide, free-form, border, random-border]
default_masks: object-aware
augmentation: flip
annotations:
silhouettes:
steps: 600
minutes:
save_every_steps:
curve_metric:
curve_photos: 2048
init_from:
seed: 0
precision: auto
generator_optimizer:
  class: Adam
  learning_rate: 0.0125
  betas: [0.9, 0.99]
  schedule:
    class: Ramp
    unit: share
    points:
    - [0, 0.1]
    - [0.04, 1]
    - [0.5, 1]
    - [1, 0.02]
  clip: 0.02
discriminator_optimizer:
  class: Adam
  learning_rate: 0.005
  betas: [0.0, 0.99]
  schedule: 1.0
  clip:
judged: composite
average_half_life: 10000
validation_metrics: [psnr, ssim]
accumulate: 1
checkpoint_activations: false
discriminator_augmentation:
discriminator_warm_up: 0.0
frozen_norms: false
generator: {class: CMGANGenerator, channel_base: 1024, max_channels: 32, 
    latent_size: 64, mapping_layers: 2, encoder_level: FourierEncoderLevel, 
    decoder_level: CascadedLevel, modulation: SpatialModulation}
discriminator: {class: StyleGAN2Discriminator, channel_base: 512, max_channels: 
    32, deviation_group: 4}
losses:
  adversarial:
    class: NonSaturatingLoss
    weight:
      class: Ramp
      unit: share
      points:
      - [0.7, 0]
      - [1, 0.01]
  perceptual:
    class: PerceptualLoss
    weight: 1
    trunk: resnet18.a1_in1k
    stages: [0, 1, 2, 3]
    pretrained: true
    weights:
    output: composite
    distance: cosine
    jitter: 8
  r1: {class: MaskedR1, weight: 2.5, interval: 16}
  l1: {class: L1Loss, weight: 0.5, hole: 1.0, known: 0}
class: CMGAN
generator_wrapper: {class: WarmStart, gain: 0.05, follow_contrast: true, 
    borrowing_rate: null, cloning_rate: null, steered: false}
fine_tuning: {rate: 0.2, warm_up: 0.1, augment: true, frozen_norms: true, 
    keep_best: true, best_by: lpips-vgg, validate_every: 100}
