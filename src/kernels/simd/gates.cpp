#include "kernels/gates.h"

#include "kernels/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace azl::kernels::AZL_TARGET {
namespace {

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

// Two loops, as the processor overlaps short chains of dependent work better than one long one.
void lstm(const float* inputs, const float* products, float* cell, float* state, int64_t size) {
  const auto gate = [=](int index, int64_t at, auto read) HWY_ATTR {
    return hn::Add(read(inputs + index * size + at), read(products + index * size + at));
  };
  for_each_vector(size, [&](int64_t at, auto read, auto write) HWY_ATTR {
    const Floats added = hn::Mul(sigmoid(gate(0, at, read)), tanh(gate(3, at, read)));
    write(hn::MulAdd(sigmoid(gate(2, at, read)), read(cell + at), added), cell + at);
  });
  for_each_vector(size, [&](int64_t at, auto read, auto write) HWY_ATTR {
    write(hn::Mul(sigmoid(gate(1, at, read)), tanh(read(cell + at))), state + at);
  });
}

void gru(const float* inputs, const float* products, const float* reset_bias, float* state,
         int64_t size) {
  for_each_vector(size, [&](int64_t at, auto read, auto write) HWY_ATTR {
    const Floats update = sigmoid(hn::Add(read(inputs + at), read(products + at)));
    const Floats reset = sigmoid(hn::Add(read(inputs + size + at), read(products + size + at)));
    Floats product = read(products + 2 * size + at);
    if (reset_bias != nullptr) product = hn::Add(product, read(reset_bias + at));
    const Floats candidate = tanh(hn::MulAdd(reset, product, read(inputs + 2 * size + at)));
    const Floats kept = hn::Mul(update, read(state + at));
    write(hn::MulAdd(hn::Sub(splat(1), update), candidate, kept), state + at);
  });
}

void activate_values(float* values, int64_t count, const Activation& activation) {
  activate_rows(values, 1, count, 0, activation);
}

}  // namespace
}  // namespace azl::kernels::AZL_TARGET
HWY_AFTER_NAMESPACE();

AZL_EXPORT_KERNELS(GateKernels, {.lstm = lstm, .gru = gru, .activate = activate_values})
