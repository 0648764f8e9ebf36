#include "kernels/gates.h"

#include <algorithm>

#include "base/integers.h"
#include "kernels/simd/math.h"
#include "kernels/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

// The weights come from the second-level cache, whose pace eight chains of sums keep up with.
constexpr int kPanelsAtOnce = 8 / kTileVectors;

// Panels of equal width, of which only a lone one may have padding.
template <int kPanels, int kVectors>
HWY_INLINE void multiply_panels(const StateProduct& product, int64_t column) {
  constexpr int kWidth = kVectors * kLanes;
  const int64_t size = product.size;
  const int64_t used = kPanels > 1 ? kWidth : std::min<int64_t>(product.columns - column, kWidth);
  const float* const state[] = {product.state};
  const float* panels = product.panels + column * size;
  float* products = product.products + column;

  Tile<1, kVectors> tiles[kPanels];
  AZL_UNROLL for (int i = 0; i < kPanels; ++i) {
    tiles[i].clear();
    if (product.adds) tiles[i].load(products + i * kWidth, 0, used);
  }
  for (int64_t begin = product.begin, end = product.end; end > 0; begin = 0, end -= size) {
    for (int64_t k = begin; k < std::min(end, size); ++k) {
      AZL_UNROLL for (int i = 0; i < kPanels; ++i) {
        tiles[i].step(state, k, panels + (i * size + k) * kWidth);
      }
    }
  }
  AZL_UNROLL for (int i = 0; i < kPanels; ++i) tiles[i].store(products + i * kWidth, 0, used);
}

void multiply_state(const StateProduct& product) {
  constexpr int kStride = kPanelsAtOnce * kPanelWidth;
  int64_t column = 0;
  for (; column + kStride <= product.columns; column += kStride) {
    multiply_panels<kPanelsAtOnce, kTileVectors>(product, column);
  }
  for (; column < product.columns; column += kPanelWidth) {
    with_count<kTileVectors>(ceil_div(product.columns - column, kLanes),
                             [&](auto vectors) HWY_ATTR {
                               multiply_panels<1, decltype(vectors)::value>(product, column);
                             });
  }
}

// Calls `body(at, read, write)` for each vector of `size` elements, the last perhaps partial.
template <class Body>
HWY_INLINE void for_each_vector(int64_t size, const Body& body) {
  int64_t at = 0;
  for (; at + kLanes <= size; at += kLanes) {
    body(
        at, [](const float* source) HWY_ATTR { return load(source); },
        [](Floats values, float* target) HWY_ATTR { store(values, target); });
  }
  const int64_t tail = size - at;
  if (tail == 0) return;
  body(
      at, [tail](const float* source) HWY_ATTR { return load_partial(source, tail); },
      [tail](Floats values, float* target) HWY_ATTR { store_partial(values, target, tail); });
}

template <class Read>
HWY_INLINE Floats gate(const GateOperands<float>& operands, int index, int64_t at, Read read) {
  return hn::Add(read(operands.inputs + index * operands.input_stride + at),
                 read(operands.products + index * operands.units + at));
}

// Two loops, as the processor overlaps short chains of dependent work better than one long one.
void lstm(const GateOperands<float>& operands) {
  const GateOperands<float> step = operands;  // A copy that no store can alias.
  for_each_vector(step.units, [&](int64_t at, auto read, auto write) HWY_ATTR {
    const Floats added = hn::Mul(sigmoid(gate(step, 0, at, read)), tanh(gate(step, 3, at, read)));
    const Floats forget = sigmoid(gate(step, 2, at, read));
    write(hn::MulAdd(forget, read(step.cell + at), added), step.cell + at);
  });
  for_each_vector(step.units, [&](int64_t at, auto read, auto write) HWY_ATTR {
    write(hn::Mul(sigmoid(gate(step, 1, at, read)), tanh(read(step.cell + at))), step.state + at);
  });
}

void gru(const GateOperands<float>& operands, const float* reset_bias) {
  const GateOperands<float> step = operands;
  for_each_vector(step.units, [&](int64_t at, auto read, auto write) HWY_ATTR {
    const Floats update = sigmoid(gate(step, 0, at, read));
    const Floats reset = sigmoid(gate(step, 1, at, read));
    Floats product = read(step.products + 2 * step.units + at);
    if (reset_bias != nullptr) product = hn::Add(product, read(reset_bias + at));
    const Floats input = read(step.inputs + 2 * step.input_stride + at);
    const Floats candidate = tanh(hn::MulAdd(reset, product, input));
    const Floats kept = hn::Mul(update, read(step.state + at));
    write(hn::MulAdd(hn::Sub(splat(1), update), candidate, kept), step.state + at);
  });
}

void gru_reset(const GateOperands<float>& operands, float* reset_state) {
  const GateOperands<float> step = operands;
  for_each_vector(step.units, [&](int64_t at, auto read, auto write) HWY_ATTR {
    write(hn::Mul(sigmoid(gate(step, 1, at, read)), read(step.state + at)), reset_state + at);
    write(sigmoid(gate(step, 0, at, read)), step.products + at);
  });
}

void gru_update(const GateOperands<float>& operands) {
  const GateOperands<float> step = operands;
  for_each_vector(step.units, [&](int64_t at, auto read, auto write) HWY_ATTR {
    const Floats update = read(step.products + at);
    const Floats candidate = tanh(gate(step, 2, at, read));
    const Floats kept = hn::Mul(update, read(step.state + at));
    write(hn::MulAdd(hn::Sub(splat(1), update), candidate, kept), step.state + at);
  });
}

void activate_values(float* values, int64_t count, const Activation& activation) {
  activate_rows(values, 1, count, 0, activation);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(GateKernels, {.multiply = multiply_state,
                                 .lstm = lstm,
                                 .gru = gru,
                                 .gru_reset = gru_reset,
                                 .gru_update = gru_update,
                                 .activate = activate_values})
