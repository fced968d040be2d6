"""ResNet50 in PyTorch, as the peer that rn50's speed and numbers are held against."""
