// Runs a model for values of one's choosing instead of its outputs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "session/session.h"

namespace azl::tools {

using NamedFeeds = std::map<std::string, Datum>;

// `feeds` follow the session's inputs.
NamedFeeds named_feeds(const Session& session, std::span<const Datum> feeds);

// A session whose outputs are those values of the main graph. It runs only what they need, and
// cannot fuse them away.
std::unique_ptr<Session> probe_session(onnx::Model model, const std::vector<std::string>& names,
                                       const SessionOptions& options);

// Feeds that the session has no input for are ignored. Floats take the type of their input.
std::vector<Datum> run_named(const Session& session, const NamedFeeds& feeds);

}  // namespace azl::tools
