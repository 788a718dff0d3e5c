"""The alternating loop and the compiled kernels that every method is built from."""
