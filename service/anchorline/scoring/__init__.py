"""Scores on a bank's reported scales: for one person, a batch or a file."""
