"""Boards: what their CPUs can do, and how a bundle gets there."""
