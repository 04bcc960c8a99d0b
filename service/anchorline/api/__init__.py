"""The HTTP interface. A route is a few lines that call one operation."""
