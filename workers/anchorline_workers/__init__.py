"""Processes that run the jobs in the database."""
