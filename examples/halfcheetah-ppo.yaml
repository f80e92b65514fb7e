# PPO on MuJoCo's HalfCheetah, with normalised observations and rewards.
# Needs the 'mujoco' extra, and EGL or OSMesa for the videos.
name: halfcheetah-ppo
project: halfcheetah
env: HalfCheetah-v5
algorithm: ppo
steps: 1e6
normalize: true
hyperparameters: {learning_rate: lin_0.0003}
evaluation: {every: 1e5, episodes: 5}
