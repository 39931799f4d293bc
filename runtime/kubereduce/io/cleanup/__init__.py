"""Removes what crashed runs and deleted jobs have left."""
