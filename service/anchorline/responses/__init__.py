"""Responses in memory: as given, and as scored by a bank."""
