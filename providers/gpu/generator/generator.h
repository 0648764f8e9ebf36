// The table of generated kernels. Each takes operands with any strides.
#pragma once

#include "gpu/operation.h"
#include "runtime/provider.h"

namespace azl::gpu {

class Writer;

struct GeneratorRow {
  OpId op;
  void (*write)(Writer& writer);

  // Null accepts every node whose types the device has.
  Refusal (*refuse)(const Node& node, const Capabilities& device) = nullptr;
};

using GeneratorTable = std::vector<GeneratorRow>;

void add_attention_kernels(GeneratorTable& table);
void add_convolution_kernels(GeneratorTable& table);
void add_elementwise_kernels(GeneratorTable& table);
void add_gather_kernels(GeneratorTable& table);
void add_movement_kernels(GeneratorTable& table);
void add_normalization_kernels(GeneratorTable& table);
void add_pool_kernels(GeneratorTable& table);
void add_product_kernels(GeneratorTable& table);
void add_recurrent_kernels(GeneratorTable& table);
void add_reduction_kernels(GeneratorTable& table);
void add_resize_kernels(GeneratorTable& table);
void add_sampling_kernels(GeneratorTable& table);

Refusal refuse_type(DType dtype, const Capabilities& device);
Refusal refuse_types(const Node& node, const Capabilities& device);
Refusal refuse_kernel(const Node& node, const Capabilities& device);

// For a node that is not refused.
OperationPointer generate(const OperationSetup& setup);

}  // namespace azl::gpu
