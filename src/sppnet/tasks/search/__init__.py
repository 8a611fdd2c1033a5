"""Vectors for images and their regions, and an index that finds a region again."""

from sppnet.tasks.search.embedding import Description, Embedder, describe_each, embed
from sppnet.tasks.search.index import Index
from sppnet.tasks.search.matches import Match, draw_matches
from sppnet.tasks.search.updating import Update

__all__ = [
    "Description",
    "Embedder",
    "Index",
    "Match",
    "Update",
    "describe_each",
    "draw_matches",
    "embed",
]
