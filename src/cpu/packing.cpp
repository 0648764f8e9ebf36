#include "cpu/packing.h"

#include "kernels/weight_tensor.h"

namespace azl::cpu {

using kernels::PackedMatrix;

PackedMatrix pack_side_by_side(KernelSetup& setup, size_t first, size_t count) {
  const Values& inputs = setup.node().inputs();
  const int64_t depth = inputs[first].dim(0).value();
  int64_t columns = 0;
  Ints operands;
  for (size_t i = first; i < first + count; ++i) {
    operands.push_back(static_cast<int64_t>(i));
    columns = checked_add(columns, inputs[i].dim(1).value());
  }
  const Tensor panels = setup.pack(operands, PackedMatrix::format(), [&] {
    PackedMatrix packed(inputs[first].dtype(), depth, columns);
    int64_t column = 0;
    for (const int64_t i : operands) {
      const ConstantOperand source = setup.constant(i);
      packed.fill(column, source.view(), source.base.storage().get(), setup.threads());
      column += source.dims[1];
    }
    return packed.panels();
  });
  return {panels, depth, columns};
}

std::vector<PackedMatrix> pack_each(KernelSetup& setup, size_t operand) {
  const Value matrices = setup.node().input(operand);
  const Ints dims = static_values(matrices.shape());
  const int64_t size = PackedMatrix::size(dims[1], dims[2]);
  const auto matrix = [&](const Tensor& panels, int64_t index) {
    return PackedMatrix(panels, dims[1], dims[2], index * size);
  };
  const Tensor panels = setup.pack({static_cast<int64_t>(operand)}, PackedMatrix::format(), [&] {
    const Tensor all = kernels::weight_tensor(matrices.dtype(), checked_multiply(dims[0], size));
    const ConstantOperand source = setup.constant(operand);
    for (int64_t i = 0; i < dims[0]; ++i) {
      matrix(all, i).fill(0, matrix_at(source.view(), i), source.base.storage().get(),
                          setup.threads());
    }
    return all;
  });
  std::vector<PackedMatrix> packed;
  for (int64_t i = 0; i < dims[0]; ++i) packed.push_back(matrix(panels, i));
  return packed;
}

TensorView matrix_at(const TensorView& matrices, int64_t index) {
  const int64_t offset = index * matrices.stride(0) * byte_size(matrices.dtype);
  return {matrices.as<std::byte>() + offset, matrices.dtype, matrices.dim(1) * matrices.dim(2),
          matrices.dims.subspan(1), matrices.strides.subspan(1)};
}

}  // namespace azl::cpu
