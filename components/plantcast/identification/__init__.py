"""Closed-loop identification: which controls answer the plant, and how the plant responds to each of them."""
