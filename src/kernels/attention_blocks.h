// The pieces that `attend` cuts attention into, and the SIMD routines that compute them.
#pragma once

#include "kernels/attention.h"

namespace azl::kernels {

struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// Some of the query rows that share one key head. Row r is query r / group of the group's head
// r % group, so that one pass over the keys serves the whole group.
struct QueryBlock {
  int64_t batch = 0;
  int64_t key_head = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
};

struct QueryRow {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t query = 0;
  KeyRange visible;

  int64_t offset(const HeadStrides& strides) const { return strides.offset(batch, head, query); }
};

// Fills in `block.rows` rows. The ends of their visible ranges never decrease.
void describe_rows(const Attention& attention, const QueryBlock& block, QueryRow* rows);

// Writes the output of a row whose weights summed to zero or NaN.
void write_undefined_row(const Attention& attention, const QueryRow& row);

// The softmax of a block over a part of the keys, not yet normalised. Per row: the largest score,
// the sum of exp(score - largest), and the values weighted alike.
struct PartialRows {
  float* largest = nullptr;
  float* sums = nullptr;
  float* values = nullptr;  // Rows of value_size, rounded up to whole vectors.
};

struct AttentionBlockKernels {
  int lanes;
  int most_rows;

  // Computes and writes the output of at most `most_rows` rows.
  void (*attend)(const Attention& attention, const QueryBlock& block);
};

struct AttentionPartKernels {
  // For blocks too short to fill a vector. Keys and values must have contiguous columns.
  void (*attend)(const Attention& attention, const QueryBlock& block, KeyRange keys,
                 const PartialRows& result);

  // Joins consecutive parts, each `stride` floats after the one before, and writes the output.
  void (*join)(const Attention& attention, const QueryBlock& block, const PartialRows& first,
               int64_t parts, int64_t stride);
};

}  // namespace azl::kernels
