"""Moving pairs between tasks: partitioning, sorting, combining and joining, in bounded memory."""
