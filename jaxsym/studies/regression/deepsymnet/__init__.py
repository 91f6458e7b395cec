"""DeepSymNet: a Transformer reads points, and writes the wiring of a layered network."""
