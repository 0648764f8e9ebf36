// The providers that Azolla knows by name, and the plugins that hold them. A plugin is opened when
// one of its providers is first asked for.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/provider.h"
#include "runtime/settings.h"

namespace azl {

constexpr std::string_view kCpuProviderName = "CPUExecutionProvider";

// The main name of a provider that has several. Throws kInvalidArgument if there is none such.
std::string_view main_provider_name(std::string_view name);

// Any but the CPU's. Throws kUnsupported, with the reason, if it cannot be used here.
std::unique_ptr<const Provider> make_provider(std::string_view name, const KeyValues& options);

// What the provider runs on. Throws as `make_provider` does.
std::string describe_provider(std::string_view name);

// `kind` is "cuda", "rocm" or "opencl". Throws as `make_provider` does.
const Device& find_device(std::string_view kind, int index);

}  // namespace azl
