"""The Triton kernels. `tougda_fast.backends.triton` launches them.

Arithmetic is float32 and offsets are 64-bit. Loops with a bound from memory are `while` loops,
which is what Triton 3.6's interpreter can run.
"""
