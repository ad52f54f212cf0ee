# Changes to the -small recipes, under which CM-GAN's ablations can differ: the discriminator
# trains from the start.
size: 64
losses:
  adversarial:
    weight: {class: Ramp, points: [[0, 0], [0.2, 0.03]]}
generator_optimizer: {learning_rate: 0.01, betas: [0.5, 0.99]}
validate_every: 1000
