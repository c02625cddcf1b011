"""Results as pictures and pages. It reads result documents alone, and imports matplotlib only to draw."""
