"""Item response theory as a service: item banks, anchored calibration and scoring."""
