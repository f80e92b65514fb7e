"""Subcommands of `rewardboard` that need the server's libraries."""
