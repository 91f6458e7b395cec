"""Sequence models on expressions: Piotrowski et al. (2019), and Lample and Charton (2020)."""
