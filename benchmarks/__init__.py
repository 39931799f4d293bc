"""Times kubereduce against its peers. Run `python -m benchmarks --help`; docs/performance.md gives the method."""
