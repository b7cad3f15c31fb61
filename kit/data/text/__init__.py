"""Text steps, and checks of the letters that texts are written in."""
