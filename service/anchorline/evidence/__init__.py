"""What shows that a calibration can be trusted, beyond the fit of each item."""
