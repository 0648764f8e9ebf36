#include "onednn/weights.h"

#include <cmath>

#include "ir/constants.h"
#include "kernels/reduce.h"
#include "tensor/convert.h"

namespace azl::onednn {
namespace {

Weights::Entry reorder(const Use& use) {
  const Tensor source = use.value ? evaluate(use.value) : use.literal;
  const Tensor target(DType::kUint8, {static_cast<int64_t>(use.wanted.get_size())});
  dnnl::memory from(use.plain, engine(), source.data());
  dnnl::memory to(use.wanted, engine(), target.data());
  dnnl::stream stream(engine());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  Weights::Entry entry = {use.plain, use.wanted, target, is_finite(source, Threads())};
  source.release_pages();
  return entry;
}

}  // namespace

std::shared_ptr<const Weights::Entry> Weights::find(const Use& use) {
  if (!use.value) return std::make_shared<Entry>(reorder(use));
  for (auto [at, end] = entries_.equal_range(use.value); at != end;) {
    std::shared_ptr<const Entry> entry = at->second.lock();
    if (entry && entry->layout == use.wanted && entry->source == use.plain) return entry;
    at = entry ? std::next(at) : entries_.erase(at);
  }
  auto entry = std::make_shared<const Entry>(reorder(use));
  entries_.emplace(use.value, entry);
  return entry;
}

bool is_finite(const Tensor& tensor, const Threads& threads) {
  if (!is_float(tensor.dtype())) return true;
  const Tensor sum(tensor.dtype(), {});
  kernels::reduce(Reduction::kSum, tensor.dtype(), tensor.data(), Ints{tensor.count()}, Ints{0},
                  sum.data(), threads);
  return std::isfinite(to_vector<float>(sum).front());
}

}  // namespace azl::onednn
