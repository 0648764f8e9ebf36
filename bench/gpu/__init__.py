"""Times the CUDA provider beside PyTorch, in float16 with the inputs on the device."""
