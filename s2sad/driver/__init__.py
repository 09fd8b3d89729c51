"""Run the compiler's stages, keep what they made, and pick the version that fits a call."""
