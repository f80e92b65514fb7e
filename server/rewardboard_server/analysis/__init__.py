"""What runs show when they are read together. Nothing here writes to the store."""
