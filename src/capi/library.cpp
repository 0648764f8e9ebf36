// The C ABI: facts about the library, and the tools.

#include "capi/boundary.h"
#include "session/plugins.h"
#include "session/session.h"
#include "tools/tools.h"

using namespace azl;
using namespace azl::capi;

namespace {

const ProviderStatus* find_provider(size_t index) noexcept {
  try {
    static const std::vector<ProviderStatus> statuses = provider_statuses();
    return index < statuses.size() ? &statuses[index] : nullptr;
  } catch (...) {
    return nullptr;
  }
}

}  // namespace

const char* azl_version() {
  return AZL_VERSION;
}

const char* azl_provider_name(size_t index) {
  const ProviderStatus* provider = find_provider(index);
  return provider != nullptr ? provider->name.c_str() : nullptr;
}

const char* azl_provider_unavailable_reason(size_t index) {
  const ProviderStatus* provider = find_provider(index);
  if (provider == nullptr || provider->unavailable_reason.empty()) return nullptr;
  return provider->unavailable_reason.c_str();
}

azl_status* azl_provider_check(const char* name) {
  return guarded([&] {
    required(name, "the provider's name");
    try {
      describe_provider(name);
    } catch (const Error&) {
      // Describing claims no device. A provider that cannot compile may still run cached code.
      make_provider(name, {});
    }
  });
}

azl_status* azl_tool_run(const char* tool, const char* request, azl_progress progress,
                         void* user_data, char** report) {
  const auto tell = [&](const std::string& event) {
    if (progress != nullptr && progress(user_data, event.c_str()) != 0) {
      fail(ErrorCode::kCancelled, "the tool was cancelled");
    }
  };
  return create(report, [&] {
    const char* name = required(tool, "the tool's name");
    return new_text(tools::run_tool(name, request != nullptr ? request : "{}", tell));
  });
}
