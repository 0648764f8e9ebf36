#include "gpu/cuda/library.h"

#include <algorithm>
#include <functional>

#include "gpu/cuda/cublas.h"
#include "gpu/cuda/cudnn.h"
#include "gpu/generator/array.h"
#include "gpu/generator/generator.h"
#include "gpu/kernel_set.h"
#include "ops/attention.h"

namespace azl::gpu::cuda {
namespace {

using Preparer = std::function<LaunchPointer(const Operands&)>;

// The generated kernels for a node are compiled only if the library turns its sizes down.
class LibraryOperation final : public Operation {
 public:
  LibraryOperation(Driver& driver, const OperationSetup& setup, Preparer preparer)
      : driver_(&driver),
        preparer_(std::move(preparer)),
        kernels_(std::make_shared<KernelSet>(setup.device)),
        generated_(generate({setup.node, setup.device, kernels_})) {}

  Shape sizes() const override { return generated_->sizes(); }

  LaunchPointer prepare(const Operands& operands) const override {
    if (LaunchPointer launch = preparer_(operands)) return launch;
    if (!is_compiled_) kernels_->compile(*driver_, CodeCache(""), Threads());
    is_compiled_ = true;
    return generated_->prepare(operands);
  }

 private:
  Driver* driver_;
  Preparer preparer_;
  std::shared_ptr<KernelSet> kernels_;
  OperationPointer generated_;
  mutable bool is_compiled_ = false;
};

bool is_aligned(Value operand) {
  if (!operand) return true;
  const Array array = Array::of(operand, {});
  return is_multiple(array.start * byte_size(array.dtype), kOperandAlignment);
}

// Whether convolution weights lie as [outputs, kernel..., inputs].
bool has_inputs_last(const TensorView& weights) {
  const Ints dims = {weights.dim(0), weights.dim(2), weights.dim(3), weights.dim(1)};
  const Ints strides = {weights.stride(0), weights.stride(2), weights.stride(3), weights.stride(1)};
  return TensorView{.count = weights.count, .dims = dims, .strides = strides}.is_dense();
}

template <class Vendor>
std::shared_ptr<Vendor> if_installed(const StreamDriver& driver, const Options& options) {
  try {
    return std::make_shared<Vendor>(driver, options.use_tf32);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    return nullptr;
  }
}

class CudaLibrary final : public Library {
 public:
  CudaLibrary(Driver& driver, std::shared_ptr<Cublas> cublas, std::shared_ptr<Cudnn> cudnn)
      : driver_(&driver), cublas_(std::move(cublas)), cudnn_(std::move(cudnn)) {}

  Graph rewrite(Graph graph) const override { return fuse_products(graph); }

  bool takes(const Node& node) const override {
    const bool is_attention = cudnn_ && flash_attention_scale(node);
    return (is_attention || product_in(node)) && !refuse_kernel(node, driver_->capabilities());
  }

  bool takes_strides(const Node& node, size_t operand) const override {
    if (node.as<Attention>() != nullptr) return operand <= Attention::kValue;
    const std::optional<Product> product = product_in(node);
    return operand == 1 && product && product->convolution;
  }

  OperationPointer make(const OperationSetup& setup) const override {
    Preparer preparer = preparer_for(setup.node);
    if (!preparer || !std::ranges::all_of(setup.node.inputs(), is_aligned)) return generate(setup);
    return std::make_shared<LibraryOperation>(*driver_, setup, std::move(preparer));
  }

 private:
  Preparer preparer_for(const Node& node) const {
    const std::optional<Product> product = product_in(node);
    if (product && !product->convolution) {
      return [cublas = cublas_, product = *product](const Operands& operands) {
        return cublas->prepare(product, operands);
      };
    }
    if (!cudnn_) return nullptr;
    if (product) {
      return [cudnn = cudnn_, product = *product](const Operands& operands) {
        return has_inputs_last(operands.inputs[1]) ? cudnn->prepare_convolution(product, operands)
                                                   : nullptr;
      };
    }
    return [cudnn = cudnn_, scale = flash_attention_scale(node).value_or(1)](
               const Operands& operands) { return cudnn->prepare_attention(scale, operands); };
  }

  Driver* driver_;
  std::shared_ptr<Cublas> cublas_;
  std::shared_ptr<Cudnn> cudnn_;
};

}  // namespace

std::shared_ptr<const Library> make_library(StreamDriver& driver, const Options& options) {
  std::shared_ptr<Cublas> cublas = if_installed<Cublas>(driver, options);
  if (!cublas) return std::make_shared<Library>();
  return std::make_shared<CudaLibrary>(driver, std::move(cublas),
                                       if_installed<Cudnn>(driver, options));
}

}  // namespace azl::gpu::cuda
