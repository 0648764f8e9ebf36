// What the tools share: JSON requests and reports, and the options that every tool takes.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/function_ref.h"
#include "formats/onnx_writer.h"
#include "session/session.h"
#include "tools/feeds.h"

namespace azl::tools {

using Json = nlohmann::ordered_json;

// Receives events while a tool works, and throws to stop it.
using Progress = FunctionRef<void(const Json& event)>;

Json describe_model(const Json& request, Progress progress);
Json run_model(const Json& request, Progress progress);
Json bench_model(const Json& request, Progress progress);
Json train_model(const Json& request, Progress progress);
Json compile_model(const Json& request, Progress progress);
Json test_folders(const Json& request, Progress progress);
Json fix_shapes(const Json& request, Progress progress);
Json profile_model(const Json& request, Progress progress);
Json compare_models(const Json& request, Progress progress);
Json quantize_model(const Json& request, Progress progress);

// Sends the events of one part of a tool's work, with "stage", "done" and "total".
class Stage {
 public:
  Stage(std::string_view name, Progress progress) : name_(name), progress_(progress) {}
  void operator()(uint64_t done, uint64_t total) const;

 private:
  std::string_view name_;
  Progress progress_;
};

// Text that is not UTF-8 gets replacement characters.
std::string to_text(const Json& json);

// From "model".
onnx::Model requested_model(const Json& request);

// From "threads", "optimize", "providers", "config" and "memory_limit".
SessionOptions requested_options(const Json& request);

// From "dims". Each must name an axis of one of `inputs`.
DimSizes requested_dims(const Json& request, std::span<const onnx::ValueInfo> inputs);

// One for each of the session's inputs, read from the files in "inputs"; none where there is none.
std::vector<Datum> requested_feeds(const Json& request, const Session& session);

// The same, with each required input that has no file made up from "dims" and "shapes".
std::vector<Datum> complete_feeds(const Json& request, const Session& session);

// To "output". Returns the "path" and "bytes" of each file.
Json write_requested(const onnx::Model& model, const Json& request,
                     const onnx::WriteOptions& options, Progress progress);

// The name, with the type and shape that the value has.
Json describe_value(const std::string& name, const Datum& value);
Json describe_feeds(const Session& session, std::span<const Datum> feeds);
Json describe_declared(const onnx::ValueInfo& info);

}  // namespace azl::tools
