# The context encoder with a global and a local discriminator, its paper's future work.
base: context-encoder
discriminator: {class: GlobalLocalDiscriminator}
