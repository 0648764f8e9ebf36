#include "ops/bit_packing.h"

#include <bit>

namespace azl {
namespace {

Dim word_count(const CodeGroups& groups, const Dim& codes, DType word) {
  if (word != DType::kUint8 && word != DType::kUint32) {
    fail("packed words must be uint8 or uint32, not {}", word);
  }
  const int width = groups.width();
  return ceil_div(ceil_div(codes, Dim(groups.size)) * width, Dim(bit_width(word)));
}

}  // namespace

int CodeGroups::width() const {
  if (radix < 2 || radix > 256) fail("the radix {} is not between 2 and 256", radix);
  if (size < 1) fail("the group size must be positive, not {}", size);
  int64_t values = 1;
  for (int64_t i = 0; i < size; ++i) {
    if (values > INT64_MAX / radix) fail("{} codes of radix {} do not fit an int64", size, radix);
    values *= radix;
  }
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(values - 1)));
}

Types PackCodes::infer(Graph& /*graph*/, ValueSpan inputs) const {
  const Value x = inputs[0];
  if (x.dtype() != DType::kUint8) fail("the codes must be uint8, not {}", x);
  const Dim words = word_count(groups, x.dim(-1), word);
  Shape shape = x.shape();
  shape.back() = words;
  return {{word, shape}};
}

Types UnpackCodes::infer(Graph& graph, ValueSpan inputs) const {
  const Value x = inputs[0];
  graph.require_at_least(count, 0, "the count {} is negative", count);
  const Dim words = word_count(groups, max(count, 0), x.dtype());
  graph.require_equal(x.dim(-1), words, "{} codes take {} words, not {}", count, words, x.dim(-1));
  Shape shape = x.shape();
  shape.back() = max(count, 0);
  return {{DType::kUint8, shape}};
}

}  // namespace azl
