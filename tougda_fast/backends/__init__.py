"""The kernels' contract (`kernels`), the back ends that meet it, and the choice among them."""
