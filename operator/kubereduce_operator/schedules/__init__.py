"""ScheduledMapReduceJob: which runs are due (`decide`), the job for each (`runs`), and the calls (`reconcile`)."""
