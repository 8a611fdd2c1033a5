"""OverFeat: classification, localisation and detection from one pass of one network."""
