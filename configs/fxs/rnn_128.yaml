# RNN_128 of Pusiol et al. (2016). The paper also tries --data.window_s=3 and 10.
model:
  hidden: 128 # the paper's
  layers: 3 # the paper's
  transitions: false # the paper's GRU reads the regions alone
  optimizer: sgd # the paper's, with momentum
  lr: 0.02 # ours, as are the next three
  momentum: 0.9
  weight_decay: 0
  schedule: constant
data:
  window_s: 50 # the paper's best
  vote_stride: 1 # the paper's
  lost_as: outside # the paper does not tell a lost sample from a look away
  batch_size: 64 # ours, as are the next three
  epoch_windows: 256
  jitter: 0
  dropout: 0
evaluation:
  vote: majority # the paper's
  keep: val/loss # ours
  baselines: [logistic, cnn, svm, naive_bayes, hmm] # the paper's four, and ours
trainer:
  max_epochs: 1000 # the paper's
  gradient_clip_val: 0.5 # the paper's
  check_val_every_n_epoch: 20 # ours
