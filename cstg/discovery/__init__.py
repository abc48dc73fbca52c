"""What is established at a false discovery rate: claims, their groups, and their effects."""
