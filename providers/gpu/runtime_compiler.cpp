#include "gpu/runtime_compiler.h"

#include <memory>

#include "base/error.h"

namespace azl::gpu {

RuntimeCompiler::RuntimeCompiler(const SharedLibrary& library, const std::string& prefix,
                                 const std::string& product, std::vector<std::string> options)
    : options_(std::move(options)) {
  library.bind(create_, (prefix + "CreateProgram").c_str());
  library.bind(compile_, (prefix + "CompileProgram").c_str());
  library.bind(log_size_, (prefix + "GetProgramLogSize").c_str());
  library.bind(log_, (prefix + "GetProgramLog").c_str());
  library.bind(binary_size_, (prefix + "Get" + product + "Size").c_str());
  library.bind(binary_, (prefix + "Get" + product).c_str());
  library.bind(destroy_, (prefix + "DestroyProgram").c_str());

  int (*version)(int* major, int* minor) = nullptr;
  library.bind(version, (prefix + "Version").c_str());
  int major = 0;
  int minor = 0;
  version(&major, &minor);
  identity_ = formatted("{} {}.{} {}\n", prefix, major, minor, joined(options_, " "));
}

std::string RuntimeCompiler::compile(const std::string& source, const CodeCache& cache) const {
  const std::string key = identity_ + source;
  if (std::optional<std::string> binary = cache.find(key)) return std::move(*binary);
  std::string binary = build(source);
  cache.store(key, binary);
  return binary;
}

std::string RuntimeCompiler::build(const std::string& source) const {
  void* program = nullptr;
  if (const int code = create_(&program, source.c_str(), "azolla.cu", 0, nullptr, nullptr)) {
    fail(ErrorCode::kInternal, "the GPU compiler does not start: error {}", code);
  }
  const std::unique_ptr<void*, decltype(destroy_)> owner(&program, destroy_);
  const auto read = [&](auto get_size, auto get_bytes) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) get_bytes(program, bytes.data());
    return bytes;
  };
  std::vector<const char*> options;
  for (const std::string& option : options_) options.push_back(option.c_str());
  if (compile_(program, static_cast<int>(options.size()), options.data()) != 0) {
    fail(ErrorCode::kInternal, "the GPU kernels do not compile: {}", read(log_size_, log_).c_str());
  }
  return read(binary_size_, binary_);
}

}  // namespace azl::gpu
