// The CUDA driver API and NVRTC. The few functions in use are declared here, so that building
// Azolla needs no CUDA toolkit.
#include <array>

#include "base/error.h"
#include "gpu/cuda/library.h"
#include "gpu/stream_driver.h"
#include "gpu/vendor_library.h"

namespace azl::gpu {
namespace {

constexpr int kMajorVersionAttribute = 75;
constexpr int kMinorVersionAttribute = 76;
constexpr unsigned kNonBlockingStream = 1;
constexpr int kThreadLocalCapture = 1;

struct CudaApi : StreamApi {
  CudaApi();

  int (*initialize)(unsigned flags);
  int (*describe_error)(int code, const char** text);
  int (*count_devices)(int* count);
  int (*get_device)(int* device, int index);
  int (*get_name)(char* name, int size, int device);
  int (*get_attribute)(int* value, int attribute, int device);
  int (*retain_context)(void** context, int device);
  int (*push_context)(void* context);
  int (*pop_context)(void** context);
  int (*begin_capture)(void* stream, int mode);
  int (*end_capture)(void* stream, void** graph);
  int (*instantiate_graph)(void** executable, void* graph, unsigned long long flags);
  int (*launch_graph)(void* executable, void* stream);
  int (*destroy_graph)(void* graph);
  int (*destroy_executable)(void* executable);
};

const CudaApi& driver_api() {
  static const CudaApi api;
  return api;
}

CudaApi::CudaApi() {
  const SharedLibrary library =
      open_vendor_library("the NVIDIA driver", {"libcuda.so.1", "nvcuda.dll"});
  error_text = [](int code) {
    const char* text = nullptr;
    driver_api().describe_error(code, &text);
    return text != nullptr ? std::string(text) : formatted("error {}", code);
  };
  library.bind(allocate, "cuMemAlloc_v2");
  library.bind(release, "cuMemFree_v2");
  library.bind(upload, "cuMemcpyHtoDAsync_v2");
  library.bind(download, "cuMemcpyDtoHAsync_v2");
  library.bind(copy, "cuMemcpyDtoDAsync_v2");
  library.bind(create_stream, "cuStreamCreate");
  library.bind(synchronize, "cuStreamSynchronize");
  library.bind(create_event, "cuEventCreate");
  library.bind(record_event, "cuEventRecord");
  library.bind(wait_for_event, "cuStreamWaitEvent");
  library.bind(load_module, "cuModuleLoadData");
  library.bind(unload_module, "cuModuleUnload");
  library.bind(find_function, "cuModuleGetFunction");
  library.bind(launch, "cuLaunchKernel");
  library.bind(initialize, "cuInit");
  library.bind(describe_error, "cuGetErrorString");
  library.bind(count_devices, "cuDeviceGetCount");
  library.bind(get_device, "cuDeviceGet");
  library.bind(get_name, "cuDeviceGetName");
  library.bind(get_attribute, "cuDeviceGetAttribute");
  library.bind(retain_context, "cuDevicePrimaryCtxRetain");
  library.bind(push_context, "cuCtxPushCurrent_v2");
  library.bind(pop_context, "cuCtxPopCurrent_v2");
  library.bind(begin_capture, "cuStreamBeginCapture_v2");
  library.bind(end_capture, "cuStreamEndCapture");
  library.bind(instantiate_graph, "cuGraphInstantiateWithFlags");
  library.bind(launch_graph, "cuGraphLaunch");
  library.bind(destroy_graph, "cuGraphDestroy");
  library.bind(destroy_executable, "cuGraphExecDestroy");
}

std::string architecture_of(int device) {
  int major = 0;
  int minor = 0;
  driver_api().get_attribute(&major, kMajorVersionAttribute, device);
  driver_api().get_attribute(&minor, kMinorVersionAttribute, device);
  return formatted("sm_{}{}", major, minor);
}

class CudaGraph final : public Recording {
 public:
  CudaGraph(void* graph, void* stream) : stream_(stream) {
    driver_api().check(driver_api().instantiate_graph(&executable_, graph, 0), "prepare a graph");
  }

  ~CudaGraph() override { driver_api().destroy_executable(executable_); }

  void replay() override {
    driver_api().check(driver_api().launch_graph(executable_, stream_), "run a graph");
  }

 private:
  void* executable_ = nullptr;
  void* stream_;
};

// It works in the device's primary context, as PyTorch does, so the two share memory.
class CudaDriver final : public StreamDriver {
 public:
  explicit CudaDriver(int device)
      : StreamDriver(driver_api(), open_nvrtc(architecture_of(device))), device_(device) {
    driver_api().check(driver_api().retain_context(&context_, device), "make a context");
    enter();
    start();
    driver_api().check(driver_api().create_stream(&capture_stream_, kNonBlockingStream),
                       "make a stream");
    leave();
  }

  std::string description() const override {
    std::array<char, 256> name{};
    driver_api().get_name(name.data(), name.size() - 1, device_);
    return formatted("{} ({})", name.data(), architecture_of(device_));
  }

  const Capabilities& capabilities() const override { return kCudaCapabilities; }

  std::shared_ptr<const Library> make_library(const Options& options) override {
    return cuda::make_library(*this, options);
  }

  void enter() override { driver_api().push_context(context_); }

  void leave() noexcept override {
    void* context = nullptr;
    driver_api().pop_context(&context);
  }

  void* launch_stream() const override {
    return is_capturing_ ? capture_stream_ : StreamDriver::launch_stream();
  }

  // Capturing the working stream would break other threads' use of the default one.
  std::unique_ptr<Recording> record(FunctionRef<void()> work) override {
    driver_api().check(driver_api().begin_capture(capture_stream_, kThreadLocalCapture),
                       "record a graph");
    is_capturing_ = true;
    try {
      work();
    } catch (...) {
      end_capture();
      throw;
    }
    const auto graph = end_capture();
    return graph ? std::make_unique<CudaGraph>(graph.get(), launch_stream()) : nullptr;
  }

 private:
  std::unique_ptr<void, int (*)(void*)> end_capture() {
    is_capturing_ = false;
    void* graph = nullptr;
    driver_api().end_capture(capture_stream_, &graph);
    return {graph, driver_api().destroy_graph};
  }

  int device_;
  void* context_ = nullptr;
  void* capture_stream_ = nullptr;
  bool is_capturing_ = false;
};

}  // namespace

RuntimeCompiler open_nvrtc(const std::string& architecture) {
  const SharedLibrary library = open_vendor_library(
      "NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so",
                "nvrtc64_130_0.dll", "nvrtc64_120_0.dll"});
  return {library, "nvrtc", "CUBIN", {"--gpu-architecture=" + architecture, "--fmad=false"}};
}

std::unique_ptr<Driver> open_cuda_driver(int index) {
  if (const int code = driver_api().initialize(0)) {
    fail(ErrorCode::kUnsupported, "the NVIDIA driver does not start: {}",
         driver_api().error_text(code));
  }
  int count = 0;
  int device = 0;
  driver_api().count_devices(&count);
  if (driver_api().get_device(&device, index) != 0) {
    fail(ErrorCode::kUnsupported, "there is no CUDA device {}; there are {}", index, count);
  }
  return std::make_unique<CudaDriver>(device);
}

}  // namespace azl::gpu
