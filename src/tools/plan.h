// The graph that runs, in the user's terms: what was fused, where it runs, and what was declined.
#pragma once

#include "ir/origin.h"
#include "tools/request.h"

namespace azl::tools {

// Adds "plan", "steps" and "remarks" to a report.
void describe_plan(const Session& session, Json& report);

// The name and operator of each ONNX node.
Json describe_origin(const Origin& origin);

}  // namespace azl::tools
