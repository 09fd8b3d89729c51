"""Facts about a lowered function: kinds, activity, where adjoints live. Nothing is rewritten."""
