#include "import/training_mode.h"

#include "import/scope.h"
#include "ops/elementwise.h"
#include "ops/keyed_random.h"

namespace azl::import {
namespace {

bool trains(LayerMode mode, bool written, bool by_default) {
  if (mode == LayerMode::kAutomatic) return written || by_default;
  return mode == LayerMode::kAsWritten ? written : mode == LayerMode::kTraining;
}

}  // namespace

TrainingMode* TrainingMode::of(const NodeContext& node) {
  TrainingMode* mode = node.scope().training();
  return mode != nullptr && &mode->key_.graph() == &node.graph() ? mode : nullptr;
}

bool TrainingMode::trains_dropout(bool written) const {
  return trains(dropout_, written, true);
}

bool TrainingMode::trains_batch_norm(bool written, bool by_default) const {
  return trains(batch_norm_, written, by_default);
}

Value TrainingMode::draw(const Shape& shape) {
  // Steps of the golden ratio keep successive salts far apart.
  constexpr uint32_t kSaltStep = 0x9E3779B9;
  return emit(KeyedRandom{shape, ++draws_ * kSaltStep}, {key_});
}

void TrainingMode::update_statistic(Value operand, Value observed, double momentum) {
  while (operand.from<Cast>() != nullptr) operand = operand.operand(0);
  const auto found = statistics_.find(operand);
  if (found == statistics_.end()) return;
  Value& running = found->second;
  running = running * momentum + cast(observed, running.dtype()) * (1 - momentum);
}

}  // namespace azl::import
