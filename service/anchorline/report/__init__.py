"""Self-contained HTML pages and tables about a calibration."""
