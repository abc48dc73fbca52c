"""The effect of a treatment that was named beforehand: overall, in subgroups, and in absolute terms."""
