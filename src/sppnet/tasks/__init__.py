"""Whole jobs, composed of the layers below."""
