# tables_tal.yaml, cut to minutes on a CPU: `dyadscope tables tal --short`.
project: dyadscope
program: dyadscope
command: ["${env}", "${program}", train-tal, --config, "${args_json}"]
method: grid
metric: { name: val/mAP, goal: maximize }
parameters:
  preset: { values: [paper_classifier, paper, default] }
  seed_everything: { values: [0, 1] }
  trainer.max_epochs: { value: 2 }
  data.epoch_batches: { value: 50 } # of the default; the paper's epoch is one pass
