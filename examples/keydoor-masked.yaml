# Action masks: discrete SAC against MaskablePPO on a task that needs a plan.
# The observation is {obs, action_mask}. Both algorithms find the mask there.
name: keydoor
project: keydoor
env: rewardboard/KeyDoor-v0
steps: 20000
grid:
  algorithm: [sac, maskable_ppo]
evaluation: {every: 5000, episodes: 20}
