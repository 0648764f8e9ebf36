#include "runtime/constant_cache.h"

namespace azl {

Tensor ConstantCache::find_or_make(std::vector<RecipeOutput> sources, std::string_view format,
                                   FunctionRef<Tensor()> make) {
  uint64_t hash = std::hash<std::string_view>()(format);
  for (const RecipeOutput& source : sources) hash = hash_combine(hash, source.hash());

  std::unique_lock lock(mutex_);
  const auto [begin, end] = entries_.equal_range(hash);
  for (auto found = begin; found != end; ++found) {
    const Entry& entry = found->second;
    auto storage = entry.storage.lock();
    if (storage && entry.format == format && entry.sources == sources) {
      const Tensor& tensor = entry.borrowed;
      return {tensor.dtype(), tensor.dims(), tensor.data(), std::move(storage)};
    }
  }

  lock.unlock();  // Making one constant may ask for another.
  Tensor tensor = make();
  lock.lock();

  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.storage.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  entries_.emplace(
      hash, Entry{std::move(sources), std::string(format),
                  Tensor(tensor.dtype(), tensor.dims(), tensor.data(), nullptr), tensor.storage()});
  return tensor;
}

}  // namespace azl
