# A U-Net on a pretrained ResNet-18, with a projected discriminator.
size: 256
batch_size: 32
default_masks: {wide: 0.4, free-form: 0.3, random-border: 0.15, border: 0.1, thin: 0.05}
generator: {class: UNetGenerator}
generator_wrapper: {class: WarmStart, gain: 1}
discriminator:
  class: ProjectedDiscriminator
  backbones: [resnet18.tv_in1k, vit_small_patch16_224.augreg_in21k_ft_in1k]
losses:
  l1: {class: L1Loss, weight: 3, known: 0}
  perceptual:
    class: PerceptualLoss
    trunk: resnet18.tv_in1k
    stages: [0, 1, 2, 3]
    output: composite
    distance: cosine
    jitter: 8
  adversarial:
    class: MaskAwareLoss
    weight: {class: Ramp, points: [[100, 0], [600, 0.05]], unit: steps}
generator_optimizer:
  class: Adam
  learning_rate: 0.002
  betas: [0.8, 0.99]
  clip: 1
  schedule: {class: Ramp, points: [[0, 0.05], [0.03, 1], [0.5, 1], [1, 0.02]]}
discriminator_optimizer: {class: Adam, learning_rate: 0.001, betas: [0, 0.99]}
average_half_life: 10000
