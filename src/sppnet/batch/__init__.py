"""Long runs over many images: side by side on this machine or on a cluster, and resumable."""

from sppnet.batch.cluster import Cluster
from sppnet.batch.indexing import describer
from sppnet.batch.predictor import predict_each
from sppnet.batch.run import predict_all
from sppnet.batch.summary import Summary

__all__ = ["Cluster", "Summary", "describer", "predict_all", "predict_each"]
