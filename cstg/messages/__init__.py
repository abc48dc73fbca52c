"""What every layer says to the user: findings, shared wording, progress, and the masking of credentials."""
