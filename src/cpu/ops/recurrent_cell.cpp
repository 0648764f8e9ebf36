#include "cpu/ops/recurrent_cell.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include "kernels/dispatch.h"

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
RecurrentCell<T>::RecurrentCell(const Recurrence& op, int direction, const T* peepholes,
                                const T* reset_bias)
    : op_(op),
      functions_(op.functions.data() + direction * op.function_count()),
      peepholes_(peepholes),
      reset_bias_(reset_bias) {
  const auto is_tanh = [](const GateFunction& function) { return function.kind == Kind::kTanh; };
  is_usual_ = functions_[0].kind == Kind::kSigmoid &&
              std::all_of(functions_ + 1, functions_ + op.function_count(), is_tanh) &&
              std::isinf(op.clip) && !op.input_forget && peepholes == nullptr;
}

template <class T>
const T* RecurrentCell<T>::gate(const Operands& step, int index, int function) const {
  const T* inputs = step.inputs + index * step.input_stride;
  T* values = step.products + index * step.units;
  const T clip = op_.clip;
  for (int64_t i = 0; i < step.units; ++i)
    values[i] = std::clamp(values[i] + inputs[i], -clip, clip);
  apply_function(functions_[function], values, step.units);
  return values;
}

template <class T>
void RecurrentCell<T>::lstm_step(const Operands& step, int64_t first_unit) const {
  const auto peeping_gate = [&](int index) {
    if (peepholes_ != nullptr) {
      const T* weights = peepholes_ + index * step.input_stride + first_unit;
      T* products = step.products + index * step.units;
      for (int64_t i = 0; i < step.units; ++i) products[i] += weights[i] * step.cell[i];
    }
    return gate(step, index, 0);
  };
  const T* input = peeping_gate(0);
  const T* forget = peeping_gate(2);
  const T* candidate = gate(step, 3, 1);
  for (int64_t i = 0; i < step.units; ++i) {
    const T kept = op_.input_forget ? 1 - input[i] : forget[i];
    step.cell[i] = kept * step.cell[i] + input[i] * candidate[i];
  }
  const T* output = peeping_gate(1);
  std::copy_n(step.cell, step.units, step.state);
  apply_function(functions_[2], step.state, step.units);
  for (int64_t i = 0; i < step.units; ++i) step.state[i] *= output[i];
}

template <class T>
void RecurrentCell<T>::gru_step(const Operands& step, int64_t first_unit) const {
  const T* update = step.products;
  if (op_.linear_before_reset) {
    gate(step, 0, 0);
    const T* reset = gate(step, 1, 0);
    T* products = step.products + 2 * step.units;
    for (int64_t i = 0; i < step.units; ++i) {
      const T bias = reset_bias_ != nullptr ? reset_bias_[first_unit + i] : 0;
      products[i] = reset[i] * (products[i] + bias);
    }
  }
  const T* candidate = gate(step, 2, 1);
  for (int64_t i = 0; i < step.units; ++i) {
    step.state[i] = (1 - update[i]) * candidate[i] + update[i] * step.state[i];
  }
}

template <class T>
void RecurrentCell<T>::reset(const Operands& step, T* reset_state) const {
  if constexpr (std::is_same_v<T, float>) {
    if (is_usual_) return kernels::active<kernels::GateKernels>().gru_reset(step, reset_state);
  }
  gate(step, 0, 0);
  const T* reset = gate(step, 1, 0);
  for (int64_t i = 0; i < step.units; ++i) reset_state[i] = reset[i] * step.state[i];
}

template <class T>
void RecurrentCell<T>::advance(const Operands& step, int64_t first_unit) const {
  if constexpr (std::is_same_v<T, float>) {
    const auto& fused = kernels::active<kernels::GateKernels>();
    if (is_usual_ && op_.cell == Cell::kLstm) return fused.lstm(step);
    if (is_usual_ && op_.linear_before_reset) {
      return fused.gru(step, reset_bias_ != nullptr ? reset_bias_ + first_unit : nullptr);
    }
    if (is_usual_ && op_.cell == Cell::kGru) return fused.gru_update(step);
  }
  if (op_.cell == Cell::kLstm) return lstm_step(step, first_unit);
  if (op_.cell == Cell::kGru) return gru_step(step, first_unit);
  std::copy_n(gate(step, 0, 0), step.units, step.state);
}

template class RecurrentCell<float>;
template class RecurrentCell<double>;

}  // namespace azl::cpu
