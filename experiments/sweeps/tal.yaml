# Tunes the default localizer. Runs under `dyadscope sweep` and under `wandb sweep`.
# W&B stores this file, so it holds no path: name the study with DYADSCOPE_STUDY.
project: dyadscope
program: dyadscope
command: ["${env}", "${program}", train-tal, --config, "${args_json}"]
method: bayes # with --protocol.folds, use random: see docs/sweeps.md
run_cap: 12
metric: { name: val/mAP, goal: maximize }
parameters:
  model.lr: { distribution: log_uniform_values, min: 0.002, max: 0.02 }
  model.weight_decay: { distribution: log_uniform_values, min: 0.03, max: 1.0 }
  model.width: { values: [32, 64, 96] }
  model.jitter: { min: 0.0, max: 0.4 }
  decode.nms_strength: { distribution: log_uniform_values, min: 0.02, max: 0.6 }
