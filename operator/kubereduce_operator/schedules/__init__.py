"""ScheduledMapReduceJob: which runs are due (`decide`), and the calls (`reconcile`)."""
