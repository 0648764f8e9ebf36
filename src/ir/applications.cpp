#include "ir/applications.h"

#include <algorithm>

namespace azl {
namespace {

// Most operators leave their attributes out of the hash. Comparing only with the latest few keeps
// thousands of them on one operand to linear time, at the price of a rare duplicate.
constexpr int kMostComparisons = 64;

}  // namespace

uint64_t Applications::hash(const Op& op, ValueSpan inputs) {
  uint64_t hash = op.hash();
  for (const Value input : inputs) hash = hash_combine(hash, ValueHash()(input));
  return hash_combine(hash, inputs.size());
}

std::optional<Values> Applications::find(uint64_t hash, const Op& op, ValueSpan inputs) const {
  int comparisons = 0;
  for (int i = buckets_[hash & (buckets_.size() - 1)]; i != kNone; i = entries_[i].next) {
    const Entry& entry = entries_[i];
    if (entry.hash != hash) continue;
    if (++comparisons > kMostComparisons) break;
    const Value* known = values_.data() + entry.first_value;
    const Value* results = known + entry.input_count;
    if (std::equal(known, results, inputs.begin(), inputs.end()) && entry.op->equals(op)) {
      return Values(results, results + entry.result_count);
    }
  }
  return std::nullopt;
}

void Applications::insert(uint64_t hash, OpRef op, ValueSpan inputs, ValueSpan results) {
  entries_.push_back({hash, std::move(op), values_.size(), inputs.size(), results.size()});
  values_.insert(values_.end(), inputs.begin(), inputs.end());
  values_.insert(values_.end(), results.begin(), results.end());
  const auto count = static_cast<int>(entries_.size());
  if (2 * entries_.size() <= buckets_.size()) return link(count - 1);
  buckets_.assign(4 * buckets_.size(), kNone);
  for (int index = 0; index < count; ++index) link(index);
}

void Applications::link(int index) {
  int& bucket = buckets_[entries_[index].hash & (buckets_.size() - 1)];
  entries_[index].next = bucket;
  bucket = index;
}

}  // namespace azl
