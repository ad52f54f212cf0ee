size: 64
batch_size: 2
generator: {channel_base: 512, max_channels: 16, latent_size: 16, mapping_layers: 2}
discriminator?: {channel_base: 512, max_channels: 16}
losses:
  perceptual?: {trunk: test_resnet, pretrained: false}
fine_tuning: {best_by: psnr}
