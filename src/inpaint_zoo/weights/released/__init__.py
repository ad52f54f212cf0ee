"""The authors' own weight files."""
