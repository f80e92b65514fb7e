"""One-line tracking for training code. Each module imports its own library, and no other."""
