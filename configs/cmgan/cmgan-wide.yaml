# CM-GAN on wide masks. With --init-from a CM-GAN run, it is Table 3's fine-tuning.
base: cmgan
masks: wide
fine_tuning: {rate: 1, augment: false, frozen_norms: false, keep_best: false}
