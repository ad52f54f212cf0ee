size: 64
batch_size: 2
generator: {backbone: test_resnet, pretrained: false, width: 2, blocks: 1}
discriminator?: {backbones: [test_resnet], pretrained: false, width: 4}
losses:
  perceptual?: {trunk: test_resnet, pretrained: false}
  adversarial?: {weight: 0.05}
fine_tuning: {best_by: psnr}
