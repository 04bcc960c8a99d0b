"""Response and parameter files in, tables out."""
