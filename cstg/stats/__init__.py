"""Small statistics that several subjects use: moments, ranks, scores and rows in time."""
