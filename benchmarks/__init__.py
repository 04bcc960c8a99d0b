"""Times Anchorline beside other programs. Run it as `python -m benchmarks`."""
