"""Calibration: one set of int8 scales for every format."""
