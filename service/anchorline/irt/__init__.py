"""The numerics: arrays in, frozen results out.

Responses are `int8` matrices of persons × items that hold a score, or any negative number where
the item is left out. Slopes include the scale's D.
"""
