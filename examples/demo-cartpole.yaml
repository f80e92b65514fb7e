# Demo: PPO on CartPole at two learning rates, three seeds each.
name: cartpole-ppo
project: demo
env: CartPole-v1
algorithm: ppo
steps: 40960
n_envs: 8
seeds: [0, 1, 2]
hyperparameters: {n_steps: 128, batch_size: 256}
grid:
  learning_rate: [0.002, 0.0002]
evaluation: {every: 10240, episodes: 10, videos: 1}
# Networks this small train faster on a CPU.
torch_settings: {device: cpu}
