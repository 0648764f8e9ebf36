#include "gpu/generator/generator.h"

#include <algorithm>

#include "gpu/generator/writer.h"
#include "gpu/passes/fuse_epilogues.h"

namespace azl::gpu {
namespace {

GeneratorTable make_table() {
  GeneratorTable table;
  for (const auto add : {
           add_attention_kernels,
           add_convolution_kernels,
           add_elementwise_kernels,
           add_gather_kernels,
           add_movement_kernels,
           add_normalization_kernels,
           add_pool_kernels,
           add_product_kernels,
           add_recurrent_kernels,
           add_reduction_kernels,
           add_resize_kernels,
           add_sampling_kernels,
       }) {
    add(table);
  }
  return table;
}

const GeneratorRow* find_row(const Node& node) {
  static const GeneratorTable table = make_table();
  const auto row = std::ranges::find(table, product_of(node).id(), &GeneratorRow::op);
  return row != table.end() ? &*row : nullptr;
}

}  // namespace

Refusal refuse_type(DType dtype, const Capabilities& device) {
  if (has_storage_type(dtype) && (device.has_float64 || dtype != DType::kFloat64)) return {};
  return formatted("the device has no elements of type {}", dtype);
}

Refusal refuse_types(const Node& node, const Capabilities& device) {
  for (const Values& values : {node.inputs(), node.outputs()}) {
    for (const Value value : values) {
      if (Refusal why = value ? refuse_type(value.dtype(), device) : Refusal()) return why;
    }
  }
  return {};
}

Refusal refuse_kernel(const Node& node, const Capabilities& device) {
  const GeneratorRow* row = find_row(node);
  if (row == nullptr) return formatted("there is no GPU kernel for {}", node.op().name());
  if (Refusal why = refuse_types(node, device)) return why;
  return row->refuse != nullptr ? row->refuse(node, device) : Refusal();
}

OperationPointer generate(const OperationSetup& setup) {
  if (const Refusal why = refuse_kernel(setup.node, setup.device)) {
    fail(ErrorCode::kUnsupported, "{}", *why);
  }
  Writer writer(setup);
  find_row(setup.node)->write(writer);
  return writer.finish();
}

}  // namespace azl::gpu
