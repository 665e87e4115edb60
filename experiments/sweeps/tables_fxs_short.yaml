# tables_fxs.yaml, cut to minutes on a CPU: `dyadscope tables fxs --short`.
project: dyadscope
program: dyadscope
command: ["${env}", "${program}", train-fxs, --config, "${args_json}"]
method: grid
metric: { name: val/auc, goal: maximize }
parameters:
  preset: { values: [rnn_512, rnn_256, rnn_128, default] }
  data.window_s: { values: [50, 10, 3] }
  evaluation.splits: { value: 2 }
  trainer.max_epochs: { value: 1 }
  data.batch_size: { value: 16 }
  data.epoch_windows: { value: 160 }
  data.vote_stride: { value: 50 } # a window every 10 s
