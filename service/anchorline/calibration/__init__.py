"""A calibration from responses to result, with no database."""
