# CM-GAN on free-form masks. With --init-from, it is Table 3's other fine-tuning.
base: cmgan
masks: free-form
fine_tuning: {rate: 1, augment: false, frozen_norms: false, keep_best: false}
