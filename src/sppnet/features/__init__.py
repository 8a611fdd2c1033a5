"""From images to feature maps: the working scale, views, caching and patches of maps."""
