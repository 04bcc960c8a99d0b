"""The Bayesian partial credit model, sampled with the abilities integrated out."""
