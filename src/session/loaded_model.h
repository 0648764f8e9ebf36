// The insides of a Session, which its States share.
#pragma once

#include <list>
#include <mutex>

#include "import/model.h"
#include "passes/grow_in_place.h"
#include "runtime/variants.h"
#include "session/pipeline.h"
#include "session/session.h"
#include "session/state.h"

namespace azl {

struct ModelInputs {
  std::vector<onnx::ValueInfo> all;
  size_t required_count = 0;
};

ModelInputs find_inputs(const onnx::Model& model);

// What one run does to an axis of a linked value.
enum class AxisChange : uint8_t { kKeepsSize, kChangesSize, kUnknown };

// The programs for one set of links.
struct LinkedPrograms {
  std::vector<StateLink> links;
  std::vector<GrowingLink> growing;
  std::vector<std::vector<AxisChange>> changes;  // For each link, by declared axis of its input.
  std::unique_ptr<Variants> variants;
};

// The programs that compute other values than the model's outputs.
struct ChosenOutputs {
  ChosenOutputs(const LoadedModel& loaded, std::vector<onnx::ValueInfo> wanted);

  std::vector<onnx::ValueInfo> outputs;
  Variants variants;
};

struct LoadedModel {
  LoadedModel(onnx::Model loaded, const SessionOptions& options);

  // The graph for the expected kind of inputs.
  Graph usual_graph() const;

  // Checks the inputs, and returns them with one aligned entry for each that the model declares.
  // Each is on the host or on the pipeline's device. That is `given` itself if it is so already,
  // and otherwise `spare`.
  std::span<const Datum> checked(std::span<const Datum> given, std::vector<Datum>& spare) const;

  std::shared_ptr<const ChosenOutputs> choose(const std::vector<onnx::ValueInfo>& wanted) const;

  onnx::Model model;
  ModelInputs inputs;
  uint64_t memory_limit;
  Pipeline pipeline;
  import::Environment environment;
  std::shared_ptr<const GraphSource> source;
  Variants variants;

  mutable std::mutex linking;
  mutable std::list<LinkedPrograms> linked;

  mutable std::mutex choosing;
  mutable std::list<std::shared_ptr<const ChosenOutputs>> chosen;  // The latest first.
};

// Makes a result the caller's alone: it may be an input, a constant or another result. A numeric
// tensor ends up on `device`, and anything else on the host.
void unshare(Datum& result, const Device* device = nullptr);

}  // namespace azl
