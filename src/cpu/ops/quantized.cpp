// Quantisation has kernels for 8-bit codes with one scale. Its other forms are decomposed.
#include <algorithm>
#include <cmath>

#include "cpu/fused_quantized.h"
#include "cpu/kernel_table.h"
#include "cpu/loops.h"
#include "cpu/ops/quantized/kernels.h"
#include "kernels/dispatch.h"
#include "ops/decode_gguf.h"
#include "ops/quantize.h"

namespace azl::cpu {
namespace {

using kernels::QuantizeKernels;

constexpr int64_t kGrain = 32768;

bool has_one_byte_coding(const Node& node) {
  return is_byte_integer(node.input(2).dtype()) && node.input(1).rank() == 0 &&
         node.input(2).rank() == 0;
}

kernels::ByteCoding coding_of(const KernelCall& call) {
  const TensorView& zero = call.input(2);
  return {*call.input(1).as<const float>(), zero_point_of(zero.data, zero.dtype),
          zero.dtype == DType::kInt8};
}

template <class From, class To>
KernelPointer make_conversion(void (*convert)(const From*, const kernels::ByteCoding&, To*,
                                              int64_t)) {
  return make_kernel([convert](const KernelCall& call) {
    const kernels::ByteCoding coding = coding_of(call);
    call.threads().for_ranges(call.output().count, kGrain, [&](int64_t begin, int64_t end) {
      convert(call.input(0).as<const From>() + begin, coding, call.output().as<To>() + begin,
              end - begin);
    });
  });
}

KernelPointer make_quantize(KernelSetup& /*setup*/) {
  return make_conversion(kernels::active<QuantizeKernels>().quantize);
}

KernelPointer make_dequantize(KernelSetup& /*setup*/) {
  return make_conversion(kernels::active<QuantizeKernels>().dequantize);
}

// The range of the parts' ends is that of the whole.
kernels::ValueRange range_of(const TensorView& x, const Threads& threads) {
  const auto range = kernels::active<QuantizeKernels>().range;
  const int64_t parts = ceil_div(x.count, kGrain);
  const Scratch ends(2 * parts * sizeof(float));
  threads.for_each(parts, [&](int64_t part) {
    const int64_t begin = part * kGrain;
    const auto [lowest, highest] =
        range(x.as<const float>() + begin, std::min(kGrain, x.count - begin));
    ends.as<float>()[2 * part] = lowest;
    ends.as<float>()[2 * part + 1] = highest;
  });
  return range(ends.as<float>(), 2 * parts);
}

KernelPointer make_choose_quantization(KernelSetup& /*setup*/) {
  return make_kernel([](const KernelCall& call) {
    const auto [lowest, highest] = range_of(call.input(0), call.threads());
    const float scale = highest == lowest ? 1 : (highest - lowest) / 255;
    const float zero = std::nearbyint(-lowest / scale);
    *call.output(0).as<float>() = scale;
    *call.output(1).as<uint8_t>() = zero > 0 ? static_cast<uint8_t>(std::min(zero, 255.0F)) : 0;
  });
}

KernelPointer make_decode_gguf(KernelSetup& setup) {
  return make_kernel([format = setup.op<DecodeGguf>().format](const KernelCall& call) {
    const int64_t grain = grain_for_cost(format->elements);
    call.threads().for_ranges(call.input(0).dim(0), grain, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        format->decode(call.input(0).as<const uint8_t>() + block * format->bytes,
                       call.output().as<float>() + block * format->elements);
      }
    });
  });
}

}  // namespace

void add_quantized_kernels(KernelTable& table) {
  constexpr uint32_t kStridedWeights = 2;
  table.push_back({kOpId<Quantize>, make_quantize, 0, has_one_byte_coding});
  table.push_back({kOpId<Dequantize>, make_dequantize, 0, has_one_byte_coding});
  table.push_back({kOpId<ChooseQuantization>, make_choose_quantization});
  table.push_back({kOpId<DecodeGguf>, make_decode_gguf});
  for (const OpId op : {kOpId<IntegerMatMul>, kOpId<IntegerConv>}) {
    table.push_back({op, make_integer_product, kStridedWeights, is_fast_integer_product});
  }
  table.push_back({kOpId<FusedIntegerProduct>, make_integer_product, kStridedWeights});
  table.push_back({kOpId<BlockMatMul>, make_block_product, 0, is_fast_block_product});
  table.push_back({kOpId<FusedBlockMatMul>, make_block_product});
}

}  // namespace azl::cpu
