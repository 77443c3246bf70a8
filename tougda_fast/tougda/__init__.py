"""The TO-UGDA method: its three stages, its teacher and student, and its two recipes."""
