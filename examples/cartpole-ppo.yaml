# PPO on CartPole with the default settings: about a minute on one core.
name: cartpole-ppo
project: cartpole
env: CartPole-v1
algorithm: ppo
