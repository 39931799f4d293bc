"""Runs one task inside its memory."""
