// The kernels of the backward family. All but the gather's are for float32; the rest is decomposed.
#pragma once

#include "runtime/kernel.h"

namespace azl::cpu {

KernelPointer make_channel_moments(KernelSetup& setup);
KernelPointer make_batch_norm(KernelSetup& setup);
KernelPointer make_batch_norm_gradient(KernelSetup& setup);
KernelPointer make_norm_gradient(KernelSetup& setup);
KernelPointer make_activation_gradient(KernelSetup& setup);

KernelPointer make_attention_gradient(KernelSetup& setup);
KernelPointer make_block_matmul_gradient(KernelSetup& setup);
KernelPointer make_max_pool_gradient(KernelSetup& setup);

}  // namespace azl::cpu
