"""A job's Kubernetes objects as plain JSON data. Nothing here calls the API or changes its arguments."""
