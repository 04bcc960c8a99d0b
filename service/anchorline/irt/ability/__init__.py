"""Ability estimates with standard errors, for items whose parameters are known."""

from anchorline.irt.ability.estimator import Abilities, Estimator, Method, estimate_abilities

__all__ = ["Abilities", "Estimator", "Method", "estimate_abilities"]
