"""Renderings of a model's `Summary`: a module for each format."""
