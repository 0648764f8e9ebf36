#include "cpu/ops/recurrent_cell.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include "kernels/dispatch.h"
#include "kernels/gates.h"

namespace azl::cpu {
namespace {

using Cell = Recurrence::Cell;
using Kind = GateFunction::Kind;

double evaluate_function(const GateFunction& function, double x) {
  const double alpha = function.alpha;
  const double beta = function.beta;
  switch (function.kind) {
    case Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kRelu:
      return x < 0 ? 0 : x;
    case Kind::kAffine:
      return alpha * x + beta;
    case Kind::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case Kind::kThresholdedRelu:
      return x < alpha ? 0 : x;
    case Kind::kScaledTanh:
      return alpha * std::tanh(beta * x);
    case Kind::kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::kSoftsign:
      return x / (1 + std::abs(x));
    case Kind::kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

std::optional<kernels::Activation> vectorized(const GateFunction& function) {
  using enum kernels::Activation::Kind;
  if (function.kind == Kind::kSigmoid) return {{kSigmoid}};
  if (function.kind == Kind::kTanh) return {{kTanh}};
  if (function.kind == Kind::kRelu) return {{kClamp, 0, INFINITY}};
  if (function.kind == Kind::kLeakyRelu) return {{kLeakyRelu, function.alpha}};
  if (function.kind == Kind::kHardSigmoid) return {{kHardSigmoid, function.alpha, function.beta}};
  return std::nullopt;
}

template <class T>
void apply_function(const GateFunction& function, T* values, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    if (const std::optional<kernels::Activation> activation = vectorized(function)) {
      return kernels::active<kernels::GateKernels>().activate(values, count, *activation);
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<T>(evaluate_function(function, values[i]));
  }
}

}  // namespace

template <class T>
RecurrentCell<T>::RecurrentCell(const Recurrence& op, int direction, int64_t size,
                                const T* peepholes, const T* reset_bias)
    : op_(op),
      functions_(op.functions.data() + direction * op.function_count()),
      size_(size),
      peepholes_(peepholes),
      reset_bias_(reset_bias) {
  const auto is_tanh = [](const GateFunction& function) { return function.kind == Kind::kTanh; };
  is_usual_ = functions_[0].kind == Kind::kSigmoid &&
              std::all_of(functions_ + 1, functions_ + op.function_count(), is_tanh) &&
              std::isinf(op.clip) && !op.input_forget && peepholes == nullptr;
}

template <class T>
void RecurrentCell<T>::finish_gates(const GateFunction& function, const T* inputs, T* values,
                                    int gates) const {
  const int64_t count = gates * size_;
  const T clip = op_.clip;
  for (int64_t i = 0; i < count; ++i) values[i] = std::clamp(values[i] + inputs[i], -clip, clip);
  apply_function(function, values, count);
}

template <class T>
void RecurrentCell<T>::add_peephole(int gate, const T* cell, T* products) const {
  if (peepholes_ == nullptr) return;
  const int64_t first = gate * size_;
  for (int64_t i = 0; i < size_; ++i) products[first + i] += peepholes_[first + i] * cell[i];
}

template <class T>
void RecurrentCell<T>::lstm_step(const T* inputs, T* products, T* state, T* cell) const {
  const auto gate = [&](int index, const GateFunction& function) {
    if (index < 3) add_peephole(index, cell, products);
    finish_gates(function, inputs + index * size_, products + index * size_, 1);
    return products + index * size_;
  };
  const T* input = gate(0, functions_[0]);
  const T* forget = gate(2, functions_[0]);
  const T* candidate = gate(3, functions_[1]);
  for (int64_t i = 0; i < size_; ++i) {
    cell[i] = (op_.input_forget ? 1 - input[i] : forget[i]) * cell[i] + input[i] * candidate[i];
  }
  const T* output = gate(1, functions_[0]);
  std::copy_n(cell, size_, state);
  apply_function(functions_[2], state, size_);
  for (int64_t i = 0; i < size_; ++i) state[i] *= output[i];
}

template <class T>
void RecurrentCell<T>::reset(const T* inputs, T* products, const T* state, T* reset_state) const {
  finish_gates(functions_[0], inputs, products, 2);
  for (int64_t i = 0; i < size_; ++i) reset_state[i] = products[size_ + i] * state[i];
}

template <class T>
void RecurrentCell<T>::gru_step(const T* inputs, T* products, T* state) const {
  const T* update = products;
  T* candidate = products + 2 * size_;
  if (op_.linear_before_reset) {
    finish_gates(functions_[0], inputs, products, 2);
    for (int64_t i = 0; i < size_; ++i) {
      candidate[i] = products[size_ + i] * (candidate[i] + (reset_bias_ ? reset_bias_[i] : 0));
    }
  }
  finish_gates(functions_[1], inputs + 2 * size_, candidate, 1);
  for (int64_t i = 0; i < size_; ++i) {
    state[i] = (1 - update[i]) * candidate[i] + update[i] * state[i];
  }
}

template <class T>
void RecurrentCell<T>::step(const T* inputs, T* products, T* state, T* cell) const {
  if constexpr (std::is_same_v<T, float>) {
    const auto& fused = kernels::active<kernels::GateKernels>();
    if (is_usual_ && op_.cell == Cell::kLstm)
      return fused.lstm(inputs, products, cell, state, size_);
    if (is_usual_ && op_.linear_before_reset) {
      return fused.gru(inputs, products, reset_bias_, state, size_);
    }
  }
  if (op_.cell == Cell::kLstm) return lstm_step(inputs, products, state, cell);
  if (op_.cell == Cell::kGru) return gru_step(inputs, products, state);
  finish_gates(functions_[0], inputs, products, 1);
  std::copy_n(products, size_, state);
}

template class RecurrentCell<float>;
template class RecurrentCell<double>;

}  // namespace azl::cpu
