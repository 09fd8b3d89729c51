"""The scalar terms and code that every kernel is made of."""
