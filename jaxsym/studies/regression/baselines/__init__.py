"""The searches that DeepSymNet was compared with, on the same evaluator and fitter."""
