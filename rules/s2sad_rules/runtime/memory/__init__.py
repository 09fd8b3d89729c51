"""Where one derivative call keeps its adjoints, its tape and its log of writes."""
