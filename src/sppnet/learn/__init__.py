"""The heads that read feature maps, their losses, and the training loop."""
