"""Code that runs without being followed, and the checks that no derivative is lost in it."""
