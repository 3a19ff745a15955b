"""The CUDA backend on a real GPU, in one short call. See docs/gpu-benchmark.md."""
