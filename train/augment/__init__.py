"""Random changes to raw training samples that leave their class alone.

They draw on torch's global generator, which the trainer seeds.
"""
