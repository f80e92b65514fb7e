# Action masks: MaskablePPO learns to fetch a key, unlock a door and reach the treasure.
name: keydoor-maskable-ppo
project: keydoor
env: rewardboard/KeyDoor-v0
algorithm: maskable_ppo
steps: 10240
n_envs: 8
hyperparameters: {learning_rate: 0.002, n_steps: 64, batch_size: 128}
evaluation: {every: 2048, episodes: 20}
