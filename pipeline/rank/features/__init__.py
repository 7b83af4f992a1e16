"""The ranker's inputs. Each has one named definition, which training's examples and serving share."""
