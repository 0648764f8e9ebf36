#include "cpu/epilogue.h"
#include "cpu/fused_quantized.h"
#include "cpu/ops/quantized/kernels.h"
#include "kernels/block_gemm.h"
#include "tensor/convert.h"

namespace azl::cpu {
namespace {

DType stored_type(Value floats) {
  if (!floats) return DType::kUndefined;
  return floats.dtype() == DType::kFloat16 ? DType::kFloat16 : DType::kFloat32;
}

Tensor pack(const KernelSetup& setup, const kernels::BlockLayout& layout) {
  std::vector<Tensor> sources;
  const auto bytes = [&](size_t i, DType dtype) -> const uint8_t* {
    if (dtype == DType::kUndefined) return nullptr;
    const ConstantOperand source = setup.constant(i);
    const Tensor elements(source.base.dtype(), source.dims, source.view().data,
                          source.base.storage());
    sources.push_back(elements);
    if (elements.dtype() != dtype) sources.push_back(convert(elements, dtype));
    return static_cast<const uint8_t*>(sources.back().data());
  };
  Tensor packed = kernels::pack_blocks(
      layout, {bytes(1, DType::kUint8), bytes(2, layout.scale_type), bytes(3, layout.zero_type)},
      setup.threads());
  for (const Tensor& source : sources) source.release_pages();
  return packed;
}

}  // namespace

KernelPointer make_block_product(KernelSetup& setup) {
  const Node& node = setup.node();
  const FusedBlockMatMul op = FusedBlockMatMul::of(node);
  const kernels::BlockLayout layout = {.bits = op.product.bits,
                                       .block_size = op.product.block_size,
                                       .depth = node.input(0).dim(-1).value(),
                                       .columns = node.input(1).dim(0).value(),
                                       .scale_type = stored_type(node.input(2)),
                                       .zero_type = stored_type(node.input(3))};
  const Ints operands = node.input(3) ? Ints{1, 2, 3} : Ints{1, 2};
  const Tensor packed = setup.pack(operands, layout.format(), [&] { return pack(setup, layout); });
  return make_kernel([op, layout, packed](const KernelCall& call) {
    kernels::block_gemm(
        {.layout = layout,
         .packed = static_cast<const uint8_t*>(packed.data()),
         .rows = call.output().count / layout.columns,
         .left = call.input(0).as<const float>(),
         .quantizes_left = op.product.may_quantize_left,
         .result = call.output().as<float>(),
         .epilogue = epilogue_of(call, FusedBlockMatMul::kEpilogueOperands, op.activation)},
        call.threads());
  });
}

}  // namespace azl::cpu
