#include "tools/quantization/output_check.h"

#include <set>

#include "tools/deviation.h"

namespace azl::tools {
namespace {

// The names that stand first in some input's shape.
std::set<std::string> batch_names(std::span<const onnx::ValueInfo> inputs) {
  std::set<std::string> names;
  for (const onnx::ValueInfo& input : inputs) {
    const auto& shape = input.type.shape;
    if (shape && !shape->empty() && !shape->front().name.empty()) names.insert(shape->front().name);
  }
  return names;
}

// One item in the batch, an empty cache, and `length` for the first two other open sizes.
Ints guessed_shape(const onnx::ValueInfo& input, const std::set<std::string>& batches,
                   int64_t length) {
  Ints dims;
  int long_axes = 0;
  for (const auto& [size, name] : *input.type.shape) {
    const bool is_past = input.name.starts_with("past") || name.starts_with("past");
    if (size) {
      dims.push_back(*size);
    } else if (dims.empty() || batches.contains(name)) {
      dims.push_back(1);
    } else if (is_past && name.find('+') == std::string::npos) {
      dims.push_back(0);
    } else {
      dims.push_back(++long_axes > 2 ? 1 : length);
    }
  }
  return dims;
}

NamedFeeds guessed_feeds(const Session& session, int64_t length) {
  const auto inputs = std::span(session.inputs()).first(session.required_input_count());
  const std::set<std::string> batches = batch_names(inputs);
  NamedFeeds feeds;
  for (const onnx::ValueInfo& input : inputs) {
    std::optional<Ints> shape;
    if (input.type.shape) shape = guessed_shape(input, batches, length);
    feeds[input.name] = generate_feed(input, {}, shape);
  }
  return feeds;
}

}  // namespace

OutputCheck::OutputCheck(const onnx::Model& original, const Json& request, const Samples* samples,
                         SessionOptions options)
    : options_(std::move(options)) {
  std::optional<Session> session;
  try {
    session.emplace(original, options_);
  } catch (const Error& error) {
    // A model that Azolla cannot run may still be changed.
    if (error.code() != ErrorCode::kUnsupported) throw;
    is_loadable_ = false;
    obstacle_ = error.what();
    return;
  }
  if (request.contains("inputs") || request.contains("dims") || request.contains("shapes")) {
    if (request.contains("inputs")) source_ = "given";
    run_on(*session, named_feeds(*session, complete_feeds(request, *session)));
  } else if (samples != nullptr) {
    source_ = "calibration";
    run_on_samples(*session, *samples);
  } else {
    run_on_guesses(*session);
  }
}

void OutputCheck::run_on(const Session& original, NamedFeeds feeds) {
  expected_.push_back(run_named(original, feeds));
  feeds_.push_back(std::move(feeds));
}

void OutputCheck::run_on_samples(const Session& original, const Samples& samples) {
  constexpr size_t kMostSets = 8;
  for (size_t i = 0; i < samples.size(); ++i) {
    for (NamedFeeds& feeds : samples.read(i)) {
      run_on(original, std::move(feeds));
      if (feeds_.size() == kMostSets) return;
    }
  }
}

// A model does not say which sizes it works on.
void OutputCheck::run_on_guesses(const Session& original) {
  for (const int64_t length : {32, 1, 512}) {
    try {
      return run_on(original, guessed_feeds(original, length));
    } catch (const Error& error) {
      obstacle_ = error.what();
    }
  }
}

void OutputCheck::add_to(Json& report, const onnx::Model& changed) const {
  report["outputs"] = Json::array();
  if (feeds_.empty()) report["unmeasured"] = obstacle_;
  if (!is_loadable_) return;
  const Session session(changed, options_);
  if (feeds_.empty()) return;
  std::vector<Deviation> deviations(session.outputs().size());
  for (size_t set = 0; set < feeds_.size(); ++set) {
    const std::vector<Datum> got = run_named(session, feeds_[set]);
    for (size_t i = 0; i < got.size(); ++i) deviations[i].add(got[i], expected_[set][i]);
  }
  for (size_t i = 0; i < deviations.size(); ++i) {
    report["outputs"].push_back({{"name", session.outputs()[i].name}});
    deviations[i].describe(report["outputs"].back());
  }
  report["measured_on"] = {{"inputs", source_}, {"count", feeds_.size()}};
}

}  // namespace azl::tools
