# The paper's baseline (its Table 2): no regression head, so segments are runs of positive steps.
preset: paper
model:
  regression: false
