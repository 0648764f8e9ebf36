#include "tools/probe.h"

#include "tensor/convert.h"

namespace azl::tools {

NamedFeeds named_feeds(const Session& session, std::span<const Datum> feeds) {
  NamedFeeds named;
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (!feeds[i].is_none()) named[session.inputs()[i].name] = feeds[i];
  }
  return named;
}

std::unique_ptr<Session> probe_session(onnx::Model model, const std::vector<std::string>& names,
                                       const SessionOptions& options) {
  model.graph.outputs.clear();
  for (const std::string& name : names) model.graph.outputs.push_back({name});
  return std::make_unique<Session>(std::move(model), options);
}

std::vector<Datum> run_named(const Session& session, const NamedFeeds& feeds) {
  std::vector<Datum> inputs;
  for (const onnx::ValueInfo& input : session.inputs()) {
    const auto found = feeds.find(input.name);
    Datum& feed = inputs.emplace_back(found != feeds.end() ? found->second : Datum());
    const DType wanted = input.type.dtype;
    if (feed.is_tensor() && is_float(feed.tensor().dtype()) && is_float(wanted)) {
      feed = convert(feed.tensor(), wanted);
    }
  }
  std::vector<Datum> results(session.outputs().size());
  session.run(inputs, results);
  return results;
}

}  // namespace azl::tools
