// The tools behind the command line. Each takes a JSON request and gives a JSON report.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace azl::tools {

// `progress` receives JSON objects while the tool works, and throws to stop it.
std::string run_tool(std::string_view name, std::string_view request,
                     FunctionRef<void(const std::string& event)> progress);

}  // namespace azl::tools
