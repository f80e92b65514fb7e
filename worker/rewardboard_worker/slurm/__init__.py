"""Hands jobs to Slurm. `dispatch` runs in the worker, and `node` wherever Slurm puts the job."""
