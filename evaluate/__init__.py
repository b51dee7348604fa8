"""Scoring a bundle: metrics, baselines, event detection, the verdict and the report."""
