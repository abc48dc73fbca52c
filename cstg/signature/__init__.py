"""What to measure: the ranking, the size, and the frozen panel."""
