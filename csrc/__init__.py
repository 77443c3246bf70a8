"""The compiled kernels. They take raw pointers: call them through `tougda_fast.ops`."""
