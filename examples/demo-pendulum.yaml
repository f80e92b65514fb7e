# Demo: a small SAC learns to swing the pendulum up.
name: pendulum-sac
project: demo
env: Pendulum-v1
algorithm: sac
steps: 8000
hyperparameters:
  learning_rate: 0.001
  gamma: 0.98
  batch_size: 128
  policy_kwargs: {net_arch: [64, 64]}
evaluation: {every: 2000, episodes: 10, videos: 1}
# Networks this small train faster on a CPU.
torch_settings: {device: cpu}
