"""Classifiers: a linear probe on frozen maps, and whole networks."""
