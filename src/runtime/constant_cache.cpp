#include "runtime/constant_cache.h"

#include "base/file.h"
#include "base/hash.h"
#include "ir/basic_ops.h"
#include "runtime/pack_file.h"

namespace azl {
namespace {

// A mapped weight is known by its place in its file, so it need not be read.
uint64_t lasting_hash(const Tensor& tensor) {
  const uint64_t type = hash_text(to_string(tensor));
  if (tensor.dtype() == DType::kString) return type;
  const auto* file = dynamic_cast<const MappedFile*>(tensor.storage().get());
  if (file == nullptr) return hash_combine(type, hash_bytes(tensor.data(), tensor.byte_size()));
  const auto offset = static_cast<const std::byte*>(tensor.data()) - file->bytes().data();
  return hash_combine(hash_combine(type, file->identity()), offset);
}

// Unlike Recipe::hash, the same in every process.
uint64_t lasting_hash(const RecipeOutput& output) {
  if (!output.recipe) return 0;
  const Op& op = *output.recipe->op;
  if (const auto* literal = op.as<Constant>()) return lasting_hash(literal->tensor);
  uint64_t hash =
      hash_text(formatted("{} {} {} {}", op.name(), op.describe(), op.parameters(), output.index));
  for (const RecipeOutput& operand : output.recipe->operands)
    hash = hash_combine(hash, lasting_hash(operand));
  return hash;
}

}  // namespace

Tensor ConstantCache::load_or_make(const std::vector<RecipeOutput>& sources,
                                   std::string_view format, FunctionRef<Tensor()> make) {
  if (file_ == nullptr) return make();
  uint64_t key = hash_text(format);
  for (const RecipeOutput& source : sources) key = hash_combine(key, lasting_hash(source));
  // An operator's description may leave attributes out. Constants that differ only in those are
  // told apart by their order, which is fixed for one model and one build.
  key = hash_combine(key, occurrences_[key]++);
  if (std::optional<Tensor> stored = file_->find(key)) return *stored;
  Tensor tensor = make();
  file_->add(key, tensor);
  return tensor;
}

Tensor ConstantCache::find_or_make(std::vector<RecipeOutput> sources, std::string_view format,
                                   FunctionRef<Tensor()> make) {
  uint64_t hash = hash_text(format);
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
  Tensor tensor = load_or_make(sources, format, make);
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
