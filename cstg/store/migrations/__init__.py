"""The one place that knows older formats. It turns what they stored into today's records."""
