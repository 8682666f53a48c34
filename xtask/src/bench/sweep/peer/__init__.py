"""PyTorch's side of the sweep. It draws the cases, and writes each down as ATen calls for ours."""
