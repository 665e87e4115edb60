# Tunes the default gaze classifier. Runs under `dyadscope sweep` and under `wandb sweep`.
# W&B stores this file, so it holds no path: name the study with DYADSCOPE_STUDY.
project: dyadscope
program: dyadscope
command: ["${env}", "${program}", train-fxs, --config, "${args_json}"]
method: random # people recur across splits, so scores must not steer the search
run_cap: 8
metric: { name: val/auc, goal: maximize }
parameters:
  model.lr: { distribution: log_uniform_values, min: 0.002, max: 0.03 }
  model.hidden: { values: [16, 32, 64] }
  data.dropout: { min: 0.0, max: 0.4 }
  data.window_s: { values: [3, 10, 20] }
