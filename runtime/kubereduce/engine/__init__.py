"""From a dataset to its pairs. It is the same under every launcher."""
