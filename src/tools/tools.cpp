#include "tools/tools.h"

#include "base/error.h"

namespace azl::tools {

std::string run_tool(std::string_view name, std::string_view,
                     FunctionRef<void(const std::string& event)>) {
  fail(ErrorCode::kInvalidArgument, "there is no tool \"{}\"", name);
}

}  // namespace azl::tools
