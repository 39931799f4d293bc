"""Turns a dataset into a graph of stages. It knows no socket, store or clock."""
