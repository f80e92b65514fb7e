"""The journal: everything logged goes to disk first, and from there to the server exactly once.

`records` is the format, `folder` the files, `writer` appends, `batching` turns records into wire
batches, `delivery` sends them, and `shipper` does that in the background of a live run.
"""
