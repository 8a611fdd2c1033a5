"""Selective Search: boxes that may hold objects, found without a network, and without torch."""

from sppnet.proposals.search import MODES, propose
from sppnet.proposals.stored import StoredProposals, read_proposals

__all__ = ["MODES", "StoredProposals", "propose", "read_proposals"]
