size: 128
batch_size: 4
validate_every: 500
generator: {stages: [0, 1, 2], width: 8, blocks: 2}
discriminator?: {backbones: [resnet18.tv_in1k], width: 32}
