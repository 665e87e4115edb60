# Tables 2, 3 and 4 of arXiv:2404.05849, beside our default: `dyadscope tables tal`.
project: dyadscope
program: dyadscope
command: ["${env}", "${program}", train-tal, --config, "${args_json}"]
method: grid
metric: { name: val/mAP, goal: maximize }
parameters:
  preset: { values: [paper_classifier, paper, default] }
  seed_everything: { values: [0, 1, 2, 3, 4] }
