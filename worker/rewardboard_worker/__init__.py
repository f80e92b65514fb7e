"""The Rewardboard worker: takes jobs from a server and runs each on its device."""
