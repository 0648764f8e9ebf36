#include "runtime/plugin.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "gpu/provider.h"

namespace azl {
namespace gpu {
namespace {

struct DriverRow {
  std::string_view provider;
  std::string_view kind;
  std::unique_ptr<Driver> (*open)(int index);
};

constexpr DriverRow kDrivers[] = {
    {"CUDAExecutionProvider", "cuda", open_cuda_driver},
    {"ROCMExecutionProvider", "rocm", open_hip_driver},
    {"OpenCLExecutionProvider", "opencl", open_opencl_driver},
};

const DriverRow& row_of(std::string_view provider) {
  const auto* row = std::ranges::find(kDrivers, provider, &DriverRow::provider);
  AZL_ASSERT(row != std::end(kDrivers));
  return *row;
}

// Devices are never destroyed, since tensors may outlive every session.
const Gpu& open_gpu(const DriverRow& row, int index) {
  static std::mutex mutex;
  static auto& opened = *new std::map<std::pair<std::string_view, int>, Gpu>();
  const std::lock_guard lock(mutex);
  const std::pair key = {row.kind, index};
  if (!opened.contains(key)) opened.try_emplace(key, row.kind, index, row.open(index));
  opened.at(key).require_same_process();
  return opened.at(key);
}

class GpuPlugin final : public Plugin {
 public:
  std::string describe(std::string_view provider) const override {
    return open_gpu(row_of(provider), 0).driver().description();
  }

  std::unique_ptr<const Provider> make_provider(std::string_view provider,
                                                const KeyValues& entries) const override {
    const DriverRow& row = row_of(provider);
    const Options options = parse_options(entries);
    return gpu::make_provider(row.provider, open_gpu(row, options.device_id), options);
  }

  const Device* device(std::string_view provider, int index) const override {
    return &open_gpu(row_of(provider), index);
  }
};

}  // namespace
}  // namespace gpu

const Plugin& this_plugin() {
  static const gpu::GpuPlugin plugin;
  return plugin;
}

}  // namespace azl
