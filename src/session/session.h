// A loaded model: the pipeline from an ONNX model to a compiled program, and running it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/onnx_model.h"
#include "runtime/run_context.h"
#include "runtime/settings.h"
#include "tensor/datum.h"

namespace azl {

struct CustomOperator;
struct LoadedModel;

// Which model this is, and which revision of it (see session/weight_cache.h).
struct ModelIdentity {
  uint64_t name = 0;
  uint64_t version = 0;
};

struct ProviderChoice {
  std::string name;
  KeyValues options;
};

struct SessionOptions {
  int threads = 0;  // 0 means every available core.
  bool optimize = true;

  // In order of preference. The CPU always comes last; an unavailable provider is an error.
  std::vector<ProviderChoice> providers;

  // As ONNX Runtime's config entries. Unknown keys are ignored.
  KeyValues config;

  // Bounds the bytes of one run's intermediate and output tensors; 0 means no bound.
  uint64_t memory_limit = 0;

  // Fixed sizes for the inputs' named dimensions.
  std::vector<std::pair<std::string, int64_t>> dim_overrides;

  // The same for the dimensions that have a denotation, such as "DATA_BATCH".
  std::vector<std::pair<std::string, int64_t>> denotation_overrides;

  // Replacements for initializers of the main graph, with the same types and shapes.
  std::vector<std::pair<std::string, Tensor>> initializers;

  // These take the place of any other operator of their names.
  std::vector<std::shared_ptr<const CustomOperator>> custom_operators;

  // Where packed weights are kept between loads, if anywhere. It needs `model` to be set.
  std::string cache_folder;
  ModelIdentity model;
};

struct ProviderStatus {
  std::string name;
  std::string unavailable_reason;  // Empty if it can be used.
};

std::vector<ProviderStatus> provider_statuses();

class Session {
 public:
  Session(onnx::Model model, SessionOptions options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const onnx::Model& model() const;
  const std::vector<std::string>& providers() const;

  // The first `required_input_count()` have no initializer. The rest have one, which a run may
  // override.
  const std::vector<onnx::ValueInfo>& inputs() const;
  size_t required_input_count() const;
  const std::vector<onnx::ValueInfo>& outputs() const;

  // May be called from many threads at once.
  //
  // `inputs` follow `inputs()` and may stop early; one that is none is left out. They are checked
  // against the signature, must be dense, and are only borrowed. `outputs` has one entry for each
  // of `outputs()`. One that holds a tensor is the caller's buffer, which must have the result's
  // type and shape. The others are set to results that own their memory and share it with nothing.
  //
  // Inputs and buffers may be on any device. Other results are on the host, unless `devices` has an
  // entry for each output and the result is a numeric tensor.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs, const RunOptions& options = {},
           std::span<const Device* const> devices = {}) const;

  // Whether the main graph has an input, an initializer or a node's output of this name.
  bool has_value(std::string_view name) const;

  // As `run`, with the values that `wanted` names in place of the model's outputs. Each such list
  // is compiled on first use.
  void run_for(const std::vector<onnx::ValueInfo>& wanted, std::span<const Datum> inputs,
               std::span<Datum> outputs, const RunOptions& options = {},
               std::span<const Device* const> devices = {}) const;

  // `outputs()`, with what they leave undeclared filled in where the graph shows it.
  std::vector<onnx::ValueInfo> inferred_outputs() const;

  // The graph that runs, after every pass, one node a line.
  std::string plan() const;

  const LoadedModel& loaded() const { return *loaded_; }

 private:
  std::unique_ptr<const LoadedModel> loaded_;
};

}  // namespace azl
