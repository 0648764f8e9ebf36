#include "onednn/library.h"

#include "base/text.h"

namespace azl::onednn {
namespace {

constexpr auto kInference = dnnl::prop_kind::forward_inference;

// Version 2 describes an operation in a step of its own.
template <class Primitive, class... Arguments>
dnnl::primitive_desc describe(const Attributes& how, const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR < 3
  return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), how, engine());
#else
  return typename Primitive::primitive_desc(engine(), arguments..., how);
#endif
}

}  // namespace

const dnnl::engine& engine() {
  // Never destroyed: sessions may outlive the program's static objects.
  static const auto* const instance = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *instance;
}

std::string version_text() {
  const dnnl::version_t& version = *dnnl::version();
  return formatted("oneDNN {}.{}.{}", version.major, version.minor, version.patch);
}

bool has_exact_byte_products() {
#if DNNL_ARCH_GENERIC || !(defined(__x86_64__) || defined(_M_X64))
  return true;
#else
  const auto includes = [](dnnl::cpu_isa wanted) {
    const auto bits = static_cast<unsigned>(wanted);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
  };
  return includes(dnnl::cpu_isa::avx512_core_vnni) || includes(dnnl::cpu_isa::avx2_vnni);
#endif
}

std::optional<ElementType> element_type(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return ElementType::f32;
    case DType::kBfloat16:
      return ElementType::bf16;
    case DType::kInt32:
      return ElementType::s32;
    case DType::kInt8:
      return ElementType::s8;
    case DType::kUint8:
      return ElementType::u8;
    default:
      return std::nullopt;
  }
}

#if DNNL_VERSION_MAJOR < 3

using PoolingForward = dnnl::pooling_v2_forward;

Ints dims_of(const Layout& layout) {
  return layout.dims();
}

void add_activation(dnnl::post_ops& steps, dnnl::algorithm function, float alpha, float beta) {
  steps.append_eltwise(1, function, alpha, beta);
}

void expect_source_zero_point(dnnl::primitive_attr& attributes) {
  attributes.set_zero_points(DNNL_ARG_SRC, 0, {DNNL_RUNTIME_S32_VAL});
}

dnnl::primitive_desc layer_norm(const Layout& rows, float epsilon, dnnl::normalization_flags flags,
                                const Attributes& how) {
  return describe<dnnl::layer_normalization_forward>(how, kInference, rows, epsilon, flags);
}

dnnl::primitive_desc softmax(const Layout& data, const Attributes& how) {
  return describe<dnnl::softmax_forward>(how, kInference, data, 1);
}

#else

using PoolingForward = dnnl::pooling_forward;

Ints dims_of(const Layout& layout) {
  return layout.get_dims();
}

void add_activation(dnnl::post_ops& steps, dnnl::algorithm function, float alpha, float beta) {
  steps.append_eltwise(function, alpha, beta);
}

void expect_source_zero_point(dnnl::primitive_attr& attributes) {
  attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
}

dnnl::primitive_desc layer_norm(const Layout& rows, float epsilon, dnnl::normalization_flags flags,
                                const Attributes& how) {
  return describe<dnnl::layer_normalization_forward>(how, kInference, rows, rows, epsilon, flags);
}

dnnl::primitive_desc softmax(const Layout& data, const Attributes& how) {
  return describe<dnnl::softmax_forward>(how, kInference, dnnl::algorithm::softmax_accurate, data,
                                         data, 1);
}

#endif

void add_sum(dnnl::post_ops& steps, float scale, ElementType type) {
  steps.append_sum(scale, 0, type);
}

dnnl::primitive_desc convolution(const Operands& x, const Sliding& window, const Attributes& how) {
  return describe<dnnl::convolution_forward>(how, kInference, dnnl::algorithm::convolution_direct,
                                             x.source, x.weights, x.bias, x.result, window.strides,
                                             window.dilations, window.before, window.after);
}

dnnl::primitive_desc deconvolution(const Operands& x, const Sliding& window,
                                   const Attributes& how) {
  return describe<dnnl::deconvolution_forward>(
      how, kInference, dnnl::algorithm::deconvolution_direct, x.source, x.weights, x.bias, x.result,
      window.strides, window.dilations, window.before, window.after);
}

dnnl::primitive_desc matrix_product(const Operands& x, const Attributes& how) {
  return describe<dnnl::matmul>(how, x.source, x.weights, x.bias, x.result);
}

dnnl::primitive_desc binary(dnnl::algorithm function, const Operands& x, const Attributes& how) {
  return describe<dnnl::binary>(how, function, x.source, x.weights, x.result);
}

dnnl::primitive_desc pooling(dnnl::algorithm kind, const Operands& x, const Sliding& window,
                             const Attributes& how) {
  return describe<PoolingForward>(how, kInference, kind, x.source, x.result, window.strides,
                                  window.size, window.dilations, window.before, window.after);
}

}  // namespace azl::onednn
