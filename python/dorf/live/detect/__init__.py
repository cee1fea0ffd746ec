"""From frames to motions, and from motions to the actions that a model names."""
