"""The reader: bytes of unknown origin become inert values, and nothing in them is run."""
