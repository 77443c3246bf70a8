"""The public benchmarks: where their files come from, and how each is read."""
