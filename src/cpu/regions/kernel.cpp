#include "cpu/regions/kernel.h"

#include <algorithm>

#include "cpu/regions/executor.h"
#include "ir/basic_ops.h"

namespace azl::cpu {
namespace {

// The element of a numeric or boolean literal that has just one, else null.
const void* scalar_literal(Value value) {
  const auto* literal = value.from<Constant>();
  if (literal == nullptr || literal->tensor.count() != 1) return nullptr;
  const bool has_compute_type = is_numeric(value.dtype()) || value.dtype() == DType::kBool;
  return has_compute_type ? literal->tensor.data() : nullptr;
}

class RegionKernel final : public Kernel {
 public:
  explicit RegionKernel(RegionProgram program) : program_(std::move(program)) {}

  void run(const KernelCall& call) const override { run_region(program_, call); }

  // The output must be written only when the rest of a tile's work is done, by an array function.
  bool may_overwrite(size_t /*operand*/) const override {
    const auto writer =
        std::ranges::find(program_.steps, program_.first_output(), &RegionProgram::Step::result);
    return program_.steps.end() - writer == 1 && writer->function != nullptr;
  }

 private:
  RegionProgram program_;
};

}  // namespace

KernelPointer make_region_kernel(const Region& region, ValueSpan operands) {
  std::vector<RegionInput> inputs;
  for (const Value operand : operands) inputs.push_back({operand.dtype(), scalar_literal(operand)});
  return std::make_unique<RegionKernel>(lower_region(region, inputs));
}

}  // namespace azl::cpu
