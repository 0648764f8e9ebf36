#include "tools/cost.h"

#include <algorithm>

#include "cpu/fused_conv.h"
#include "cpu/fused_quantized.h"
#include "cpu/passes/stack_recurrences.h"
#include "ops/attention.h"
#include "ops/pool.h"
#include "ops/region.h"

namespace azl::tools {
namespace {

using Kernel = TracedKernel;

double size_of(const TracedOperand& operand) {
  return static_cast<double>(product(operand.dims));
}

template <int kOperations>
double per_output(const Kernel& kernel) {
  return kOperations * size_of(kernel.outputs[0]);
}

template <int kOperations>
double per_input(const Kernel& kernel) {
  return kOperations * size_of(kernel.inputs[0]);
}

double matrix_product(const Kernel& kernel) {
  double results = 0;
  for (const TracedOperand& output : kernel.outputs) results += size_of(output);
  return 2 * results * static_cast<double>(kernel.inputs[0].dims.back());
}

// The weights that one output meets, or in a transposed convolution one input.
double filter_size(const Kernel& kernel) {
  return static_cast<double>(product(IntSpan(kernel.inputs[1].dims).subspan(1)));
}

double convolution(const Kernel& kernel) {
  return per_output<2>(kernel) * filter_size(kernel);
}

double transposed_convolution(const Kernel& kernel) {
  return per_input<2>(kernel) * filter_size(kernel);
}

double fused_convolution(const Kernel& kernel) {
  const bool is_transposed = kernel.op->as<cpu::FusedConv>()->transposed;
  return is_transposed ? transposed_convolution(kernel) : convolution(kernel);
}

double fused_integer_product(const Kernel& kernel) {
  const bool is_convolution = kernel.op->as<cpu::FusedIntegerProduct>()->conv.has_value();
  return is_convolution ? convolution(kernel) : matrix_product(kernel);
}

// Where the size of an image between two stages is symbolic, the stride alone is taken to set it.
double convolution_chain(const Kernel& kernel) {
  const auto& stages = kernel.op->as<cpu::ConvChain>()->stages;
  Ints image = kernel.inputs[0].dims;
  image.pop_back();
  double operations = 0;
  for (size_t i = 0; i < stages.size(); ++i) {
    for (size_t axis = 1; axis < image.size(); ++axis) {
      const Dim& size = stages[i].result[axis];
      const int64_t stride = stages[i].conv.window.axes[axis - 1].stride;
      image[axis] = size.is_static() ? size.value() : ceil_div(image[axis], stride);
    }
    const TracedOperand& weights = kernel.inputs[1 + i * cpu::ConvChain::kOperandsPerStage];
    operations += 2 * static_cast<double>(product(image)) * size_of(weights);
  }
  return operations;
}

double attention(const Kernel& kernel) {
  const Ints& query = kernel.inputs[Attention::kQuery].dims;
  const Ints& value = kernel.inputs[Attention::kValue].dims;
  const bool is_causal = kernel.op->as<Attention>()->after == 0;
  const int64_t hidden_keys = is_causal ? std::min(query[2], value[2]) / 2 : 0;
  return 2 * static_cast<double>(query[0] * query[1] * query[2]) *
         static_cast<double>((value[2] - hidden_keys) * (query[3] + value[3]));
}

double recurrence(const Kernel& kernel) {
  const Ints& steps_and_batch = kernel.inputs[0].dims;
  return 2 * static_cast<double>(steps_and_batch[0] * steps_and_batch[1]) *
         size_of(kernel.inputs[1]);
}

double recurrent_stack(const Kernel& kernel) {
  using cpu::RecurrentStack;
  double weights = 0;
  for (size_t layer = 0; layer < kernel.op->as<RecurrentStack>()->layers.size(); ++layer) {
    const TracedOperand* operands = &kernel.inputs[RecurrentStack::first_operand(layer)];
    weights +=
        size_of(operands[RecurrentStack::kInputWeights]) + size_of(operands[Recurrence::kWeights]);
  }
  const Ints& steps_and_batch = kernel.inputs[0].dims;
  return 2 * static_cast<double>(steps_and_batch[0] * steps_and_batch[1]) * weights;
}

double region(const Kernel& kernel) {
  return per_output<1>(kernel) * static_cast<double>(kernel.op->as<Region>()->instructions.size());
}

double pool(const Kernel& kernel) {
  Dim window = 1;
  for (const WindowAxis& axis : kernel.op->as<Pool>()->window.axes) window = window * axis.size;
  if (!window.is_static()) return per_input<1>(kernel);
  return per_output<1>(kernel) * static_cast<double>(window.value());
}

struct Row {
  std::string_view op_name;
  double (*operations)(const Kernel& kernel);
};

// Any other operator counts as moving data only.
constexpr Row kRows[] = {
    {"matmul", matrix_product},
    {"fused_matmul", matrix_product},
    {"grouped_matmul", matrix_product},
    {"integer_matmul", matrix_product},
    {"block_matmul", matrix_product},
    {"fused_block_matmul", matrix_product},
    {"conv", convolution},
    {"integer_conv", convolution},
    {"staged_conv", convolution},
    {"quantized_depthwise", convolution},
    {"conv_chain", convolution_chain},
    {"conv_transpose", transposed_convolution},
    {"fused_conv", fused_convolution},
    {"fused_integer_product", fused_integer_product},
    {"attention", attention},
    {"recurrence", recurrence},
    {"recurrent_stack", recurrent_stack},
    {"region", region},
    {"jit_region", per_output<1>},
    {"pool", pool},
    {"elementwise", per_output<1>},
    {"dequantize", per_output<2>},
    {"quantize", per_output<3>},
    {"rotary", per_output<3>},
    {"softmax", per_output<5>},
    {"norm", per_output<7>},
    {"residual_norm", per_output<8>},
    {"group_moments", per_input<4>},
    {"reduce", per_input<1>},
    {"arg_reduce", per_input<1>},
    {"accumulate", per_input<1>},
    {"choose_quantization", per_input<2>},
};

int64_t bytes_of(const TracedOperand& operand, int64_t most_elements = INT64_MAX) {
  return operand.count > 0 ? byte_size(operand.dtype, std::min(operand.count, most_elements)) : 0;
}

}  // namespace

Cost cost_of(const TracedKernel& kernel) {
  Cost cost;
  if (kernel.runs_others) return cost;
  for (const TracedOperand& output : kernel.outputs) cost.output_bytes += bytes_of(output);
  for (const TracedOperand& input : kernel.inputs) {
    const bool is_table = kernel.op_name.starts_with("gather") && &input == kernel.inputs.data();
    const int64_t bytes = is_table ? bytes_of(input, kernel.outputs[0].count) : bytes_of(input);
    (input.is_constant ? cost.weight_bytes : cost.input_bytes) += bytes;
  }
  const Row* row = std::ranges::find(kRows, kernel.op_name, &Row::op_name);
  if (row != std::end(kRows)) cost.operations = row->operations(kernel);
  const auto* blocks = kernel.op ? kernel.op->as<cpu::FusedBlockMatMul>() : nullptr;
  cost.is_integer = kernel.op_name.find("integer") != std::string_view::npos ||
                    (blocks != nullptr && blocks->product.may_quantize_left);
  return cost;
}

}  // namespace azl::tools
