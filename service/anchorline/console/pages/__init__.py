"""The console's pages, each module with a `router`."""
