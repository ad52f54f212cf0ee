"""Filling and extending photos of any size, and giving them back as they came."""
