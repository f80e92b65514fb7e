# SAC on Pendulum, three seeds.
name: pendulum-sac
project: pendulum
env: Pendulum-v1
algorithm: sac
steps: 20000
seeds: [0, 1, 2]
hyperparameters: {learning_rate: 0.001}
evaluation: {every: 5000, episodes: 10, videos: 1}
torch_settings: {device: auto}
