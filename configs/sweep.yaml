# A wandb sweep. Change the data and the budget, then: wandb sweep configs/sweep.yaml
method: bayes
metric: {name: val/wide/lpips-vgg, goal: minimize}
parameters:
  generator_optimizer.learning_rate: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  losses.l1.weight: {values: [0.25, 0.5, 1, 2]}
  generator.blocks: {values: [2, 3, 6]}
command:
  - sh
  - -c
  - >-
    WANDB_MODE="${WANDB_MODE:-online}" inpaint-zoo train --model lama-small --data samples
    --masks wide --steps 1000 --out "runs/sweep/$WANDB_RUN_ID"
    --set "validation_metrics=[psnr, lpips-vgg]" "$@"
  - sh
  - ${args_no_hyphens}
