#include "gpu/cuda/cudnn.h"

#include <algorithm>
#include <numeric>

#include "gpu/cuda/constants.h"
#include "ir/constants.h"
#include "ops/attention.h"

namespace azl::gpu::cuda {
namespace {

using Array = CudnnGraph::Array;

Array reordered(const TensorView& view, const Ints& order) {
  Array array{view.dtype};
  for (const int64_t axis : order) {
    array.dims.push_back(view.dims[axis]);
    array.strides.push_back(view.strides[axis]);
  }
  return array;
}

// The strides of a view's axes of size 1 are arbitrary, and cuDNN reads the layout from them.
Array channels_last(DType dtype, IntSpan dims) {
  const Ints strides = dense_strides(dims);
  return reordered({.dtype = dtype, .dims = dims, .strides = strides}, {0, 3, 1, 2});
}

// The order is that of the pattern for which cuDNN has ready kernels.
CudnnGraph convolution_graph(const Product& product, const Operands& operands) {
  const TensorView& filter = operands.inputs[1];
  const DType dtype = filter.dtype;
  const Array result = channels_last(dtype, operands.outputs[0].dims);
  const Array sums = {DType::kFloat32, result.dims, result.strides};
  const bool has_relu = product.activation == Product::Activation::kRelu;

  CudnnGraph graph;
  const Descriptor image = graph.stored(channels_last(dtype, operands.inputs[0].dims));
  const Descriptor weights = graph.stored(
      channels_last(dtype, Ints{filter.dim(0), filter.dim(2), filter.dim(3), filter.dim(1)}));
  std::vector<Descriptor> terms;
  if (product.has_bias)
    terms.push_back(graph.stored(channels_last(dtype, Ints{1, 1, 1, filter.dim(0)})));
  if (product.has_residual) terms.insert(terms.begin(), graph.stored(result));
  const Descriptor y = graph.stored(result);

  size_t steps_left = terms.size() + (has_relu ? 1 : 0);
  const auto next = [&] { return steps_left-- == 0 ? y : graph.temporary(sums); };
  Descriptor latest = graph.convolve(product.convolution->window, image, weights, next());
  for (const Descriptor& term : terms) latest = graph.apply(dnn::kAdd, {latest, term}, next());
  if (has_relu) graph.apply(dnn::kRelu, {latest}, next());
  return graph;
}

// cuDNN knows attention by this very sequence of operations.
CudnnGraph attention_graph(const Operands& operands) {
  const TensorView& query = operands.inputs[Attention::kQuery];
  const TensorView& key = operands.inputs[Attention::kKey];
  const Ints dims = {query.dim(0), query.dim(1), query.dim(2), key.dim(2)};
  const Ints row_dims = {dims[0], dims[1], dims[2], 1};
  const Array scores = {DType::kFloat32, dims, dense_strides(dims)};
  const Array rows = {DType::kFloat32, row_dims, dense_strides(row_dims)};

  CudnnGraph graph;
  const Descriptor q = graph.stored(reordered(query, {0, 1, 2, 3}));
  const Descriptor k = graph.stored(reordered(key, {0, 1, 3, 2}));
  const Descriptor v = graph.stored(reordered(operands.inputs[Attention::kValue], {0, 1, 2, 3}));
  Descriptor x = graph.multiply(q, k, graph.temporary(scores));
  x = graph.apply(dnn::kMultiply, {x, graph.host_scalar(4)}, graph.temporary(scores));
  if (operands.inputs.size() > Attention::kFirstMask) {
    const TensorView& mask = operands.inputs[Attention::kFirstMask];
    const Array bias = {mask.dtype, {mask.dims.begin(), mask.dims.end()}, dense_strides(mask.dims)};
    x = graph.apply(dnn::kAdd, {x, graph.stored(bias)}, graph.temporary(scores));
  }
  const Descriptor top = graph.reduce(dnn::kMaximum, x, graph.temporary(rows));
  x = graph.apply(dnn::kSubtract, {x, top}, graph.temporary(scores));
  x = graph.apply(dnn::kExp, {x}, graph.temporary(scores));
  const Descriptor sum = graph.reduce(dnn::kSum, x, graph.temporary(rows));
  x = graph.apply(dnn::kDivide, {x, sum}, graph.temporary({query.dtype, dims, scores.strides}));
  graph.multiply(x, v, graph.stored(reordered(operands.outputs[0], {0, 2, 1, 3})));
  return graph;
}

// The graph's stored arrays are the node's operands, in order, and then its result.
class Execution final : public Launch {
 public:
  Execution(const StreamDriver& driver, CudnnHandle handle, std::shared_ptr<const Descriptor> plan,
            std::optional<float> scale)
      : driver_(&driver), handle_(std::move(handle)), plan_(std::move(plan)), scale_(scale) {}

  int64_t workspace_bytes() const override { return plan_->integer(dnn::kPlanWorkspace); }

  void enqueue(const Addresses& at) const override {
    std::vector<const void*> addresses(at.inputs.begin(), at.inputs.end());
    if (scale_) addresses[Attention::kScale] = &*scale_;
    std::erase(addresses, nullptr);
    addresses.push_back(at.outputs[0]);
    Ints ids(addresses.size());
    std::iota(ids.begin(), ids.end(), 1);
    try {
      const Descriptor pack =
          Descriptor(dnn::kPack)
              .set(dnn::kPackIds, ids)
              .set_array(dnn::kPackAddresses, dnn::kPointerType, std::ssize(ids),
                         static_cast<const void*>(addresses.data()))
              .set(dnn::kPackWorkspace, dnn::kPointerType, at.workspace)
              .finish();
      handle_.execute(*plan_, pack, driver_->launch_stream());
    } catch (const CudnnRefusal& refusal) {
      fail(ErrorCode::kRunFailed, "cuDNN refuses the operands with status {}", refusal.status);
    }
  }

 private:
  const StreamDriver* driver_;
  CudnnHandle handle_;
  std::shared_ptr<const Descriptor> plan_;
  std::optional<float> scale_;
};

bool has_empty_input(const Operands& operands) {
  return std::ranges::any_of(operands.inputs, [](const TensorView& x) {
    return x.dtype != DType::kUndefined && x.count == 0;
  });
}

// Whole rows of 16 bytes, none of them repeated.
bool has_flash_layout(const TensorView& heads) {
  const auto is_whole = [](int64_t stride) { return stride > 0 && stride % 8 == 0; };
  return heads.stride(3) == 1 && std::ranges::all_of(heads.strides.first(3), is_whole);
}

}  // namespace

std::optional<float> flash_attention_scale(const Node& node) {
  const Attention* op = node.as<Attention>();
  if (op == nullptr || op->softcap > 0 || op->before >= 0 || op->after >= 0 || op->floor) return {};
  const Value query = node.input(Attention::kQuery);
  if (query.dtype() != DType::kFloat16 && query.dtype() != DType::kBfloat16) return {};
  for (const size_t i : {Attention::kPositions, Attention::kKeyCounts, Attention::kSinks}) {
    if (node.input(i)) return {};
  }
  // A decoder's single query meets a new number of keys each time, and each would be compiled.
  if (op->fills.size() > 1 || query.dim(2).is(1)) return {};
  const Value mask = node.input(Attention::kFirstMask);
  if (mask && (op->fills[0] || mask.dtype() != query.dtype())) return {};
  const std::optional<double> scale = scalar_value(node.input(Attention::kScale));
  return scale ? std::optional(static_cast<float>(*scale)) : std::nullopt;
}

Cudnn::Cudnn(const StreamDriver& driver, bool use_tf32) : driver_(&driver), use_tf32_(use_tf32) {
  CudnnHandle::require_library();
}

std::shared_ptr<const Descriptor> Cudnn::find_plan(const std::string& kind,
                                                   const Operands& operands,
                                                   FunctionRef<CudnnGraph()> describe) {
  if (has_empty_input(operands)) return nullptr;
  std::string key = kind;
  for (const TensorView& x : operands.inputs) key += formatted(" {}{}", x, x.strides);
  std::erase_if(plans_, [](const auto& entry) { return entry.second.expired(); });
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second.lock();
  try {
    if (!handle_) handle_.emplace();
    const bool may_use_tensor_cores = use_tf32_ || operands.outputs[0].dtype != DType::kFloat32;
    auto plan = std::make_shared<const Descriptor>(describe().plan(*handle_, may_use_tensor_cores));
    plans_[key] = plan;
    return plan;
  } catch (const CudnnRefusal&) {
    return nullptr;
  }
}

LaunchPointer Cudnn::prepare_convolution(const Product& product, const Operands& operands) {
  const std::string kind =
      formatted("{} {}", product.convolution->describe(), static_cast<int>(product.activation));
  auto plan = find_plan(kind, operands, [&] { return convolution_graph(product, operands); });
  if (!plan || !handle_) return nullptr;
  return std::make_unique<Execution>(*driver_, *handle_, std::move(plan), std::nullopt);
}

LaunchPointer Cudnn::prepare_attention(float scale, const Operands& operands) {
  const TensorView& query = operands.inputs[Attention::kQuery];
  if (query.dim(2) == 1 || !std::ranges::all_of(operands.inputs.first(3), has_flash_layout)) {
    return nullptr;
  }
  auto plan = find_plan("attention", operands, [&] { return attention_graph(operands); });
  if (!plan || !handle_) return nullptr;
  return std::make_unique<Execution>(*driver_, *handle_, std::move(plan), scale);
}

}  // namespace azl::gpu::cuda
