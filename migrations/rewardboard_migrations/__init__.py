"""Versioned changes to the database schema."""
