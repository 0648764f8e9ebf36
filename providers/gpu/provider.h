// The provider of one session, on one device.
#pragma once

#include "gpu/gpu.h"
#include "gpu/options.h"
#include "runtime/provider.h"

namespace azl::gpu {

std::unique_ptr<const Provider> make_provider(std::string_view name, const Gpu& gpu,
                                              const Options& options);

}  // namespace azl::gpu
