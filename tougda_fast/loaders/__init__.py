"""What a training step sees: whole graphs, batches of graphs, or sampled neighbourhoods."""
