// The C ABI: options, loading, and facts about a loaded model.

#include <algorithm>

#include "capi/boundary.h"
#include "capi/handles.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_writer.h"
#include "session/weight_cache.h"

using namespace azl;
using namespace azl::capi;

namespace {

onnx::StringPairs properties_of(const onnx::Model& model) {
  return {{"producer_name", model.producer_name},
          {"producer_version", model.producer_version},
          {"domain", model.domain},
          {"description", model.doc_string},
          {"graph_name", model.graph.name},
          {"graph_description", model.graph.doc_string},
          {"version", std::to_string(model.model_version)},
          {"ir_version", std::to_string(model.ir_version)}};
}

template <class Change>
azl_status* change(azl_options* options, const Change& apply) {
  return guarded([&] { apply(required(options, "the options")->session); });
}

const azl_options& or_default(const azl_options* options) {
  static const azl_options defaults;
  return options != nullptr ? *options : defaults;
}

const std::pair<std::string, std::string>* find_metadata(const azl_session* session, size_t index) {
  if (session == nullptr) return nullptr;
  const onnx::StringPairs& metadata = session->session.model().metadata;
  return index < metadata.size() ? &metadata[index] : nullptr;
}

// `span` is what ONNX Runtime's profiles call this way of reading a model.
template <class Read>
azl_session* load(const azl_options& options, const SessionOptions& chosen, const char* span,
                  const Read& read) {
  if (!options.profiling) return new azl_session(read(), chosen, nullptr);
  const auto trace = std::make_shared<tools::Trace>();
  onnx::Model model = read();
  trace->add_span(span, 0);
  const int64_t start = trace->now();
  auto session = std::make_unique<azl_session>(std::move(model), chosen, trace);
  trace->add_span("session_initialization", start);
  return session.release();
}

}  // namespace

azl_session::azl_session(onnx::Model model, const SessionOptions& options,
                         std::shared_ptr<tools::Trace> trace)
    : session(std::move(model), options),
      inputs(session.inputs(), "input"),
      outputs(session.outputs(), "output"),
      properties(properties_of(session.model())),
      profile(std::move(trace)) {}

azl_status* azl_options_create(azl_options** options) {
  return create(options, [] { return new azl_options; });
}

void azl_options_release(azl_options* options) {
  delete options;
}

azl_status* azl_options_set_threads(azl_options* options, int32_t threads) {
  return change(options, [&](SessionOptions& session) {
    if (threads < 0) fail(ErrorCode::kInvalidArgument, "cannot run on {} threads", threads);
    session.threads = threads;
  });
}

azl_status* azl_options_set_optimize(azl_options* options, int optimize) {
  return change(options, [&](SessionOptions& session) { session.optimize = optimize != 0; });
}

azl_status* azl_options_set_memory_limit(azl_options* options, uint64_t bytes) {
  return change(options, [&](SessionOptions& session) { session.memory_limit = bytes; });
}

azl_status* azl_options_set_dim(azl_options* options, const char* name, int64_t size) {
  return change(options, [&](SessionOptions& session) {
    required(name, "the dimension's name");
    if (size < 0) fail(ErrorCode::kInvalidArgument, "dimension \"{}\" cannot be {}", name, size);
    std::erase_if(session.dim_overrides, [&](const auto& entry) { return entry.first == name; });
    session.dim_overrides.emplace_back(name, size);
  });
}

azl_status* azl_options_set_denoted_dim(azl_options* options, const char* denotation,
                                        int64_t size) {
  return change(options, [&](SessionOptions& session) {
    required(denotation, "the denotation");
    if (size < 0) fail(ErrorCode::kInvalidArgument, "{} cannot be {}", denotation, size);
    std::erase_if(session.denotation_overrides,
                  [&](const auto& entry) { return entry.first == denotation; });
    session.denotation_overrides.emplace_back(denotation, size);
  });
}

azl_status* azl_options_set_initializer(azl_options* options, const char* name,
                                        const azl_value* tensor) {
  return change(options, [&](SessionOptions& session) {
    if (azl_value_kind(tensor) != AZL_KIND_TENSOR) {
      fail(ErrorCode::kInvalidArgument, "an initializer must be a tensor");
    }
    session.initializers.emplace_back(required(name, "the initializer's name"),
                                      host_value(tensor->datum).tensor());
  });
}

azl_status* azl_options_set_profiling(azl_options* options, int profiling) {
  return guarded([&] { required(options, "the options")->profiling = profiling != 0; });
}

azl_status* azl_options_set_data_folder(azl_options* options, const char* folder) {
  return guarded(
      [&] { required(options, "the options")->data_folder = required(folder, "the folder"); });
}

azl_status* azl_options_set_cache_folder(azl_options* options, const char* folder) {
  return change(options, [&](SessionOptions& session) {
    session.cache_folder = required(folder, "the folder");
  });
}

azl_status* azl_options_add_provider(azl_options* options, const char* name) {
  return change(options, [&](SessionOptions& session) {
    session.providers.push_back({required(name, "the provider's name")});
  });
}

azl_status* azl_options_set_provider_option(azl_options* options, const char* provider,
                                            const char* key, const char* value) {
  return change(options, [&](SessionOptions& session) {
    const std::string_view name = required(provider, "the provider's name");
    const auto added = std::ranges::find(session.providers, name, &ProviderChoice::name);
    if (added == session.providers.end()) {
      fail(ErrorCode::kInvalidArgument, "the provider \"{}\" has not been added", name);
    }
    added->options.emplace_back(required(key, "the key"), required(value, "the value"));
  });
}

azl_status* azl_options_set_config(azl_options* options, const char* key, const char* value) {
  return change(options, [&](SessionOptions& session) {
    session.config.emplace_back(required(key, "the key"), required(value, "the value"));
  });
}

azl_status* azl_session_load_file(const char* path, const azl_options* options,
                                  azl_session** session) {
  return create(session, [&] {
    const std::string file = required(path, "the path");
    SessionOptions chosen = or_default(options).session;
    if (!chosen.cache_folder.empty()) chosen.model = identify_file(file);
    return load(or_default(options), chosen, "model_loading_uri",
                [&] { return onnx::read_model(file); });
  });
}

azl_status* azl_session_load_bytes(const void* bytes, size_t size, const azl_options* options,
                                   azl_session** session) {
  return create(session, [&] {
    if (size > 0) required(bytes, "the model's bytes");
    const std::span data(static_cast<const std::byte*>(bytes), size);
    SessionOptions chosen = or_default(options).session;
    if (!chosen.cache_folder.empty()) chosen.model = identify_bytes(data);
    return load(or_default(options), chosen, "model_loading_array",
                [&] { return onnx::read_model(data, or_default(options).data_folder); });
  });
}

void azl_session_release(azl_session* session) {
  if (session != nullptr && --session->references == 0) delete session;
}

const char* azl_session_provider(const azl_session* session, size_t index) {
  if (session == nullptr) return nullptr;
  const std::vector<std::string>& names = session->session.providers();
  return index < names.size() ? names[index].c_str() : nullptr;
}

const char* azl_session_property(const azl_session* session, const char* name) {
  if (session == nullptr || name == nullptr) return nullptr;
  for (const auto& [key, value] : session->properties) {
    if (key == name) return value.c_str();
  }
  return nullptr;
}

const char* azl_session_metadata_key(const azl_session* session, size_t index) {
  const auto* entry = find_metadata(session, index);
  return entry != nullptr ? entry->first.c_str() : nullptr;
}

const char* azl_session_metadata_value(const azl_session* session, size_t index) {
  const auto* entry = find_metadata(session, index);
  return entry != nullptr ? entry->second.c_str() : nullptr;
}

azl_status* azl_session_plan(const azl_session* session, char** text) {
  return create(text, [&] { return new_text(required(session, "the session")->session.plan()); });
}

const void* azl_session_file(const azl_session* session, size_t index, const char** location,
                             size_t* size) {
  if (session == nullptr || location == nullptr || size == nullptr) return nullptr;
  const onnx::Model& model = session->session.model();
  if (index > model.data_files.size()) return nullptr;
  const onnx::DataFile* data = index > 0 ? &model.data_files[index - 1] : nullptr;
  const std::string_view bytes = data != nullptr ? data->contents.bytes : model.original.bytes;
  *location = data != nullptr ? data->location.c_str() : "";
  *size = bytes.size();
  return bytes.empty() ? "" : bytes.data();
}

azl_status* azl_session_save(const azl_session* session, const char* path) {
  return guarded([&] {
    onnx::write_model(required(session, "the session")->session.model(),
                      required(path, "the path"));
  });
}

azl_status* azl_session_end_profiling(const azl_session* session, const char* path) {
  return guarded(
      [&] { required(session, "the session")->profile.end(required(path, "the path")); });
}
