"""The Kubernetes operator. It runs no user code, reads no Secret and contacts no address that a user gives.

Watches fill a cache and a queue (`watches`, `controller`). Each pass over a job (`reconcile`) observes the cache, asks
a pure function what to do (`decide`), builds the objects (`builders`) and writes them (`api`). Everything from
`reconcile` down takes its clock, its API and its line to the coordinators as arguments, so it runs without a cluster.
"""
