// Measures how far a change to a model moves its outputs.
#pragma once

#include "tools/samples.h"

namespace azl::tools {

class OutputCheck {
 public:
  // Runs the original on the inputs that the request gives, else on the first of the `samples` if
  // there are any, else on made-up inputs.
  OutputCheck(const onnx::Model& original, const Json& request, const Samples* samples,
              SessionOptions options);

  // Adds "outputs", and "measured_on" or "unmeasured". Throws if only the original works.
  void add_to(Json& report, const onnx::Model& changed) const;

 private:
  void run_on(const Session& original, NamedFeeds feeds);
  void run_on_samples(const Session& original, const Samples& samples);
  void run_on_guesses(const Session& original);

  SessionOptions options_;
  std::string source_ = "made-up";
  bool is_loadable_ = true;
  std::string obstacle_;  // Why nothing could be run.
  std::vector<NamedFeeds> feeds_;
  std::vector<std::vector<Datum>> expected_;
};

}  // namespace azl::tools
