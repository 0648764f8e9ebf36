azolla_module(base azolla_fmt Threads::Threads)
azolla_module(tensor azolla_base)
azolla_module(kernels azolla_tensor)
azolla_add_simd_kernels(azolla_kernels)
