"""Sends functions to workers together with the state that they can reach."""
