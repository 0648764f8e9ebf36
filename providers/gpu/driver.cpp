#include "gpu/driver.h"

#include "gpu/library.h"

namespace azl::gpu {

std::string ProgramSource::text() const {
  std::string all = prelude;
  for (const KernelSource& kernel : kernels) all += kernel.text;
  return all;
}

std::shared_ptr<const Library> Driver::make_library(const Options& /*options*/) {
  return std::make_shared<Library>();
}

}  // namespace azl::gpu
