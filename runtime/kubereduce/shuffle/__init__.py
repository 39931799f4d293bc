"""Moving pairs between tasks: typed columns, partitioning, sorting, combining and joining, in bounded memory."""
