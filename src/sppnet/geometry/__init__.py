"""Boxes, and the grid that ties a feature map's cells to pixels."""
