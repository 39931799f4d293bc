"""Carries out the actions of `main`: plans each, runs its stages, and brings back the results."""
