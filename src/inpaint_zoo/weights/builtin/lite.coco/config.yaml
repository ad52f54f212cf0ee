size: 256
batch_size: 2
masks: [wide, free-form, border, random-border]
default_masks: wide
augmentation: flip
annotations:
silhouettes:
steps: 1200
minutes:
save_every_steps:
curve_metric:
curve_photos: 2048
init_from:
seed: 0
precision: auto
generator_optimizer:
  class: Adam
  learning_rate: 0.005
  betas: [0.9, 0.99]
  schedule:
    class: Ramp
    unit: share
    points:
    - [0, 0.1]
    - [0.04, 1]
    - [0.5, 1]
    - [1, 0.02]
  clip: 1
discriminator_optimizer:
  class: Adam
  learning_rate: 0.001
  betas: [0.9, 0.999]
  schedule: 1.0
  clip:
judged: composite
average_half_life:
validation_metrics: [psnr, ssim]
accumulate: 1
checkpoint_activations: false
discriminator_augmentation:
discriminator_warm_up: 0.0
frozen_norms: false
generator: {class: CloningGenerator, rate: 2.0, steered: true, long_range: true}
losses:
  l1: {class: L1Loss, weight: 0.5, hole: 1.0, known: 0}
  perceptual:
    class: PerceptualLoss
    weight: 1.0
    trunk: resnet18.a1_in1k
    stages: [0, 1, 2, 3]
    pretrained: true
    weights:
    output: composite
    distance: cosine
    jitter: 8
fine_tuning: {rate: 0.2, warm_up: 0.1, augment: true, frozen_norms: true, 
    keep_best: true, best_by: lpips-vgg, validate_every: 100}
