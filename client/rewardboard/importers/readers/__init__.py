"""Readers turn log files into frames of points. They know formats, and nothing of the server."""
