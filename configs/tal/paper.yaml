# The model of arXiv:2404.05849. Values are the paper's unless marked "ours".
extract:
  streams: [rgb, flow]
protocol:
  per_behaviour: true
  refit: 0
  step_frames: 64 # ours: finer stored steps are averaged up to this
data:
  batch_size: 10
  crop: false
model:
  kind: paper
  optimizer: sgd
  lr: 0.001
decode:
  nms: hard # the paper says Soft-NMS but describes this
  nms_strength: 0.5
  vote: null
  threshold: 0.4 # ours: for steps and final bouts only; AP ranks everything above `floor`
  bouts_from: detections
  infer_exclusive: false
trainer:
  max_epochs: 100
  gradient_clip_val: null
  precision: 32-true # ours
