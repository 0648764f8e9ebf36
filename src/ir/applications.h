// Remembers what applying an operator to operands gave, so that a graph holds each result once.
#pragma once

#include <optional>
#include <vector>

#include "ir/op.h"
#include "ir/value.h"

namespace azl {

// Every pass fills such a table and drops it. It is a few flat arrays, because heap blocks freed in
// the order of their hashes scatter the next graph over memory and slow all later passes.
class Applications {
 public:
  static uint64_t hash(const Op& op, ValueSpan inputs);

  std::optional<Values> find(uint64_t hash, const Op& op, ValueSpan inputs) const;
  void insert(uint64_t hash, OpRef op, ValueSpan inputs, ValueSpan results);

 private:
  static constexpr int kNone = -1;

  struct Entry {
    uint64_t hash;
    OpRef op;
    size_t first_value;  // The inputs, then the results.
    size_t input_count;
    size_t result_count;
    int next = kNone;  // In the same bucket.
  };

  void link(int index);

  std::vector<Entry> entries_;
  Values values_;
  std::vector<int> buckets_ = std::vector<int>(16, kNone);  // A power of two.
};

}  // namespace azl
