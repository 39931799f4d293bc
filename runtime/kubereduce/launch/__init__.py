"""Starts the engine, as local processes or in pods."""
