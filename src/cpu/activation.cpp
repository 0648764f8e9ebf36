#include "cpu/activation.h"

#include <algorithm>
#include <cmath>

namespace azl::cpu {
namespace {

using kernels::Activation;

struct ActivationRow {
  Activation::Kind kind;
  ScalarFunction function;
};

constexpr ActivationRow kActivations[] = {
    {Activation::Kind::kClamp, ScalarFunction::kClamp},
    {Activation::Kind::kLeakyRelu, ScalarFunction::kLeakyRelu},
    {Activation::Kind::kHardSigmoid, ScalarFunction::kHardSigmoid},
    {Activation::Kind::kHardSwish, ScalarFunction::kHardSwish},
    {Activation::Kind::kSigmoid, ScalarFunction::kSigmoid},
    {Activation::Kind::kSilu, ScalarFunction::kSilu},
    {Activation::Kind::kTanh, ScalarFunction::kTanh},
    {Activation::Kind::kGelu, ScalarFunction::kGelu},
    {Activation::Kind::kGeluTanh, ScalarFunction::kGeluTanh},
};

}  // namespace

std::optional<Activation> activation_of(const Elementwise& op) {
  if (std::isnan(op.alpha) || std::isnan(op.beta)) return std::nullopt;
  const auto* row = std::ranges::find(kActivations, op.function, &ActivationRow::function);
  if (row == std::end(kActivations)) return std::nullopt;
  return Activation{row->kind, static_cast<float>(op.alpha), static_cast<float>(op.beta)};
}

ScalarFunction function_of(Activation::Kind kind) {
  return std::ranges::find(kActivations, kind, &ActivationRow::kind)->function;
}

}  // namespace azl::cpu
