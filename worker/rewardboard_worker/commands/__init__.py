"""The subcommands that need the worker extra."""
