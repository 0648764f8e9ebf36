#include <cstring>
#include <numeric>

#include "cpu/kernel_table.h"
#include "cpu/regions/kernel.h"
#include "ops/bit_cast.h"

namespace azl::cpu {
namespace {

KernelPointer make_region(KernelSetup& setup) {
  return make_region_kernel(setup.op<Region>(), setup.node().inputs());
}

KernelPointer make_single_instruction(KernelSetup& setup) {
  const int count = static_cast<int>(setup.node().inputs().size());
  std::vector<int> operands(count);
  std::iota(operands.begin(), operands.end(), 0);
  const Region region{.instructions = {instruction_for(setup.node(), operands)},
                      .outputs = {count}};
  return make_region_kernel(region, setup.node().inputs());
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
