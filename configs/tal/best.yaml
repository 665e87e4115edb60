# Ours: five default models from different seeds, averaged. It takes about five times as long.
protocol:
  members: 5
