"""Conditional maximum likelihood for the Rasch, rating scale and partial credit models."""
