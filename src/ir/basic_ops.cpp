#include "ir/basic_ops.h"

#include "ir/constants.h"
#include "tensor/convert.h"

namespace azl {

Types Constant::infer(Graph& /*graph*/, ValueSpan /*inputs*/) const {
  return {{tensor.dtype(), to_shape(tensor.dims())}};
}

std::string Constant::describe() const {
  if (tensor.count() > 8 || !is_numeric(tensor.dtype())) return "";
  if (is_integer(tensor.dtype())) return joined(to_vector<int64_t>(tensor), " ");
  return joined(to_vector<double>(tensor), " ");
}

uint64_t Constant::hash() const {
  if (tensor.count() > kSmallConstant || tensor.dtype() == DType::kString) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  }
  const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
  return hash_combine(std::hash<std::string_view>()(bytes), tensor.rank());
}

bool Constant::operator==(const Constant& other) const {
  return (tensor.count() <= kSmallConstant || tensor.data() == other.tensor.data()) &&
         identical(tensor, other.tensor);
}

uint64_t DimTensor::hash() const {
  uint64_t hash = dims.size();
  for (const Dim& element : elements) hash = hash_combine(hash, element.hash());
  return hash;
}

Types ReadDims::infer(Graph& graph, ValueSpan inputs) const {
  for (int64_t i = inputs[0].type().count().value(); i > 0; --i) graph.fresh_dim(-kMostSize);
  return {{DType::kInt64, {0}}};
}

std::string Check::describe() const {
  return formatted("{}{} == {}", is_guard ? "guard " : "", left, right);
}

}  // namespace azl
