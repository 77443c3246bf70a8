"""The `auto` recipe's teacher: cheap and different models, and how their votes are weighed."""
