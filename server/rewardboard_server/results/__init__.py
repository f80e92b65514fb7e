"""What belongs to a run besides its series: console, files, checkpoints, episodes, evaluations."""
