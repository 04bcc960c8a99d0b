"""Simulated studies with known truth, for trying, testing and timing the product."""
