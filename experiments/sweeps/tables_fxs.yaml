# Table 1 of Pusiol et al. (2016), beside our default: `dyadscope tables fxs`.
project: dyadscope
program: dyadscope
command: ["${env}", "${program}", train-fxs, --config, "${args_json}"]
method: grid
metric: { name: val/auc, goal: maximize }
parameters:
  preset: { values: [rnn_512, rnn_256, rnn_128, default] }
  data.window_s: { values: [50, 10, 3] }
