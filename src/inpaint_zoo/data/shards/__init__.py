"""WebDataset shards as a source of photos."""
