size: 64
batch_size: 2
losses:
  perceptual?: {trunk: test_resnet, pretrained: false}
fine_tuning: {best_by: psnr}
