# The context encoder with the reconstruction loss alone: the first row of its Table 3.
base: context-encoder
discriminator: null
losses:
  l1: {weight: 1}
  adversarial: null
