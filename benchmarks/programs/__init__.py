"""Programs that are timed, each in a process of its own. See `benchmarks.contest`."""
