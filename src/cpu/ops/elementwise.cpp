#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/kernel_table.h"
#include "cpu/regions/executor.h"
#include "ir/basic_ops.h"
#include "ops/bit_cast.h"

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

KernelPointer compile_region(const Region& region, KernelSetup& setup) {
  std::vector<RegionInput> inputs;
  for (const Value input : setup.node().inputs()) {
    inputs.push_back({input.dtype(), scalar_literal(input)});
  }
  return std::make_unique<RegionKernel>(lower_region(region, inputs));
}

KernelPointer make_region(KernelSetup& setup) {
  return compile_region(setup.op<Region>(), setup);
}

KernelPointer make_single_instruction(KernelSetup& setup) {
  const int count = static_cast<int>(setup.node().inputs().size());
  std::vector<int> operands(count);
  std::iota(operands.begin(), operands.end(), 0);
  const Region region{.instructions = {instruction_for(setup.node(), operands)},
                      .outputs = {count}};
  return compile_region(region, setup);
}

KernelPointer make_packed_cast(KernelSetup& setup) {
  return make_kernel([options = setup.op<Cast>().options](const KernelCall& call) {
    constexpr int64_t kGrain = 16 * 1024;  // A whole number of bytes in every type.
    const TensorView& x = call.input(0);
    const TensorView& y = call.output();
    call.threads().for_ranges(x.count, kGrain, [&](int64_t begin, int64_t end) {
      convert(x.dtype, x.as<std::byte>() + byte_size(x.dtype, begin), y.dtype,
              y.as<std::byte>() + byte_size(y.dtype, begin), end - begin, options);
    });
  });
}

KernelPointer make_bit_cast(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) {
    const TensorView& x = call.input(0);
    const TensorView& y = call.output();
    if (y.dtype == DType::kBool) {
      convert(DType::kUint8, x.data, y.dtype, y.data, y.count);  // Other kernels rely on 0 or 1.
    } else {
      std::memcpy(y.data, x.data, byte_size(y.dtype, y.count));
    }
  });
}

}  // namespace

void add_elementwise_kernels(KernelTable& table) {
  table.push_back({kOpId<Region>, make_region, kAllInputs});
  table.push_back({kOpId<Elementwise>, make_single_instruction, kAllInputs});
  table.push_back({kOpId<Cast>, make_single_instruction, kAllInputs, fits_in_region});
  table.push_back({kOpId<Cast>, make_packed_cast});
  table.push_back({kOpId<BitCast>, make_bit_cast});
}

}  // namespace azl::cpu
