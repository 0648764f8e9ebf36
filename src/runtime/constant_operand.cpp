#include "runtime/constant_operand.h"

#include "ir/basic_ops.h"
#include "ir/constants.h"
#include "ops/movement.h"
#include "ops/view.h"
#include "runtime/constant_cache.h"
#include "runtime/executable.h"

namespace azl {
namespace {

Tensor base_tensor(Value value, const CompileContext& context, ConstantNeeds needs) {
  const auto* literal = value.from<Constant>();
  if (literal != nullptr && (!needs.aligned || literal->tensor.is_aligned())) {
    return literal->tensor;
  }
  const auto make = [&] {
    Tensor tensor = evaluate(value);
    if (literal != nullptr) literal->tensor.release_pages();
    return tensor;
  };
  if (!needs.lasting || context.constants == nullptr) return make();
  return context.constants->find_or_make({recipe_of(value)}, "plain", make);
}

}  // namespace

ConstantOperand materialize(Value value, const CompileContext& context, ConstantNeeds needs) {
  const auto* view = value.from<View>();
  ConstantOperand operand = view != nullptr || value.from<Reshape>() != nullptr
                                ? materialize(value.operand(0), context, needs)
                                : ConstantOperand{.base = base_tensor(value, context, needs)};
  operand.dims = static_values(value.shape());
  operand.strides = view != nullptr ? static_values(view->strides) : dense_strides(operand.dims);
  if (view != nullptr) operand.offset += view->offset.value();
  return operand;
}

TensorView ConstantOperand::view() const {
  const int64_t count = product(dims);
  const int64_t bytes = count == 0 ? 0 : offset * (bit_width(base.dtype()) / 8);
  return {static_cast<std::byte*>(base.data()) + bytes, base.dtype(), count, dims, strides};
}

}  // namespace azl
