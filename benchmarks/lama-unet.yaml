# lama-small's losses and discriminator, with a U-Net on a pretrained ResNet-18 as the generator.
base: lama-small
generator: {class: UNetGenerator, stages: [0, 1, 2], width: 8, blocks: 2}
