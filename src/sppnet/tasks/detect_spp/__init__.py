"""Detection as SPP-net published it: proposals, pyramid pooling, fc layers and SVMs."""
