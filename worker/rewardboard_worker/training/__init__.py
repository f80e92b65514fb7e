"""Training jobs, run with Stable-Baselines3. Importing this package does not import torch."""
