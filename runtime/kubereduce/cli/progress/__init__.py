"""A job's progress as a person sees it, the same for a local run and for a cluster."""
