"""The compiled kernels of tougda_fast. They take raw pointers: call them through `tougda_fast.ops`."""
