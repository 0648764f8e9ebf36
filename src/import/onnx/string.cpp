// Operators on strings and tokens.
#include <algorithm>

#include "import/ml/attributes.h"
#include "import/operator_table.h"
#include "ops/elementwise.h"
#include "ops/lookup.h"
#include "ops/strings.h"

namespace azl::import {
namespace {

Value string_concat(NodeContext& node) {
  return join_strings(node.input(0), node.input(1));
}

Values string_split(NodeContext& node) {
  const SplitStrings op{node.string_attribute("delimiter", ""), node.int_attribute("maxsplit", -1)};
  return emit_all(op, {node.input(0)});
}

// The locale is ignored: a model gives the same result on every machine.
Value string_normalizer(NodeContext& node) {
  using enum NormalizeStrings::Case;
  const auto change = node.choice<NormalizeStrings::Case>(
      "case_change_action", {{"NONE", kKeep}, {"LOWER", kLower}, {"UPPER", kUpper}});
  return emit(
      NormalizeStrings{change, node.strings_attribute("stopwords"), node.flag("is_case_sensitive")},
      {node.input(0)});
}

[[maybe_unused]] Value regex_full_match(NodeContext& node) {
  return emit(MatchStrings{node.string_attribute("pattern", "")}, {node.input(0)});
}

// The pool holds the 1-grams, then the 2-grams, and so on; `ngram_counts` says where each begins.
std::vector<CountNgrams::Ngram> read_ngrams(const NodeContext& node, int64_t pool_size) {
  Ints bounds = node.ints_attribute("ngram_counts");
  bounds.push_back(pool_size);
  if (bounds[0] < 0 || !std::is_sorted(bounds.begin(), bounds.end())) {
    fail("ngram_counts must be rising positions in the pool of {}", pool_size);
  }
  const Ints columns = node.ints_attribute("ngram_indexes");
  std::vector<CountNgrams::Ngram> ngrams;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    if ((bounds[length] - bounds[length - 1]) % length != 0) {
      fail("the pool's {}-grams do not have {} tokens each", length, length);
    }
    for (int64_t start = bounds[length - 1]; start < bounds[length]; start += length) {
      if (ngrams.size() == columns.size()) fail("ngram_indexes has too few entries for the pool");
      ngrams.push_back({start, length, columns[ngrams.size()]});
    }
  }
  return ngrams;
}

int64_t read_width(const NodeContext& node) {
  int64_t width = 0;
  for (const int64_t column : node.ints_attribute("ngram_indexes")) {
    if (column < 0 || column >= kMostSize) fail("ngram_indexes has the invalid entry {}", column);
    width = std::max(width, column + 1);
  }
  return width;
}

// The attribute is in the order of the pool; the result is in the order of the output.
Tensor column_weights(const NodeContext& node, int64_t width) {
  const std::vector<float> weights = node.floats_attribute("weights");
  const Ints columns = node.ints_attribute("ngram_indexes");
  check_length("weights", weights.size(), columns.size());
  Tensor result = Tensor::zeros(DType::kFloat32, {width});
  for (size_t i = 0; i < columns.size(); ++i) result.values<float>()[columns[i]] = weights[i];
  return result;
}

Value tfidf_vectorizer(NodeContext& node) {
  enum class Mode : uint8_t { kTf, kIdf, kTfIdf };
  const Mode mode =
      node.choice<Mode>("mode", {{"TF", Mode::kTf}, {"IDF", Mode::kIdf}, {"TFIDF", Mode::kTfIdf}});
  const int64_t shortest = node.int_attribute("min_gram_length");
  const int64_t longest = node.int_attribute("max_gram_length");
  if (shortest < 1 || longest < shortest) fail("no n-gram has {} to {} tokens", shortest, longest);

  CountNgrams op{.tokens = {list_attribute(node, {"pool_int64s", "pool_strings"})},
                 .width = read_width(node),
                 .most_skipped = node.int_attribute("max_skip_count")};
  if (op.most_skipped < 0) fail("max_skip_count is negative");
  op.ngrams = read_ngrams(node, op.tokens.tensor.count());
  std::erase_if(op.ngrams, [&](const CountNgrams::Ngram& ngram) {
    return ngram.length < shortest || ngram.length > longest;
  });

  Value counts = emit(op, {node.input(0)});
  if (mode == Mode::kIdf) counts = minimum(counts, scalar_like(counts, 1));
  if (mode == Mode::kTf || node.floats_attribute("weights").empty()) return counts;
  return counts * constant(node.graph(), column_weights(node, op.width));
}

}  // namespace

void add_string_operators(OperatorTable& table) {
  table.push_back({kOnnx, "StringConcat", 20, string_concat});
  table.push_back({kOnnx, "StringNormalizer", 10, string_normalizer});
  table.push_back({kOnnx, "StringSplit", 20, string_split});
  table.push_back({kOnnx, "TfIdfVectorizer", 9, tfidf_vectorizer});
#ifdef AZL_HAS_RE2
  table.push_back({kOnnx, "RegexFullMatch", 20, regex_full_match});
#endif
}

}  // namespace azl::import
