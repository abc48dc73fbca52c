"""Put a frozen panel to the test in a second cohort. Nothing of the panel is fitted again."""
