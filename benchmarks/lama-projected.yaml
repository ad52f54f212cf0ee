# lama-small's generator, with a projected discriminator that trains from the first step.
base: lama-small
discriminator: {class: ProjectedDiscriminator, width: 32}
losses:
  adversarial:
    weight: {class: Ramp, points: [[0, 0], [0.25, 0.05]]}
  feature_matching: null
  r1: null
