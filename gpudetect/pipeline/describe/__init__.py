"""What the descriptors of both kinds of model are made from: patches, their HOGs, outlines."""
