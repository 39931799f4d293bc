"""Thirty one-round jobs of the kind found in tutorials and log analysis, in a module for each kind of input.

They were written before the translator, in many styles and with no regard for what it can do. Do not reword one so that
it is translated. Each module's JOBS gives a job's mapper, and its reducer and combiner if it has them.
"""
