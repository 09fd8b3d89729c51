"""Rules for NumPy, which CuPy shares, and for the array functions of s2sad itself."""
