"""How far selections agree: Nogueira's stability, its intervals, and the stable lists."""
