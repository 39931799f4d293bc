"""What the commands about a job on the cluster share: its resource, its status and its store."""
