"""From a function object to its source, its syntax tree, and the IR."""
