// Attention without the matrix of scores. A group takes 16 queries of the heads that share a key
// head, and walks the keys in tiles through shared memory. Each query keeps the largest score so
// far, and rescales its sums when that grows. A query's lanes share out first the tile's keys and
// then the columns of the result.
#include "ops/attention.h"

#include "gpu/generator/generator.h"
#include "gpu/generator/writer.h"
#include "ops/rotary.h"

namespace azl::gpu {
namespace {

using enum Attention::Operand;

constexpr int64_t kQueries = 16;
constexpr size_t kMostMasks = 8;

// How many keys a tile can have; 0 if the heads are too large.
int64_t key_tile(const Node& node, const Capabilities& device) {
  const Dim& key_size = node.input(kKey).dim(3);
  const Dim& value_size = node.input(kValue).dim(3);
  if (!key_size.is_static() || !value_size.is_static() || key_size.is(0) || value_size.is(0))
    return 0;
  const int64_t row = std::max(key_size.value(), value_size.value()) + 1;
  const int64_t room = device.shared_bytes / byte_size(node.input(kScale).dtype());
  for (const int64_t keys : {32, 16}) {
    if ((kQueries + keys) * row + kQueries * (2 * keys + 16) <= room) return keys;
  }
  return 0;
}

Refusal refuse_attention(const Node& node, const Capabilities& device) {
  if (node.as<Attention>()->fills.size() > kMostMasks) return "it has too many masks";
  return key_tile(node, device) == 0 ? "its heads are too large, or of unknown size" : Refusal();
}

class AttentionWriter {
 public:
  explicit AttentionWriter(Writer& w)
      : w_(&w),
        op_(&w.op<Attention>()),
        q_(w.input(kQuery)),
        k_(w.input(kKey)),
        v_(w.input(kValue)),
        dtype_(compute_type(q_.dtype)),
        keys_(key_tile(w.node(), w.device())),
        lanes_(w.device().group_size / kQueries) {}

  void write() {
    begin();
    find_visible_keys();
    w_->write("for (index_t start = first_key; start < last_key; start += KEYS) {");
    fill_tile(k_);
    write_scores();
    write_weights();
    fill_tile(v_);
    w_->write(R"(
        EACH(i, COLUMNS) sums[i] *= shrink;
        total *= shrink;
        for (int j = 0; j < KEYS; ++j) {
          const real weight = weights[query][j];
          total += weight;
          EACH(i, COLUMNS) sums[i] = fma(weight, tile[j][LESSER(i * LANES + lane, VALUE_SIZE - 1)], sums[i]);
        }
        BARRIER();
      })");
    write_result();
  }

 private:
  Text vector_element(size_t operand, const Text& index) const {
    const Array vector = w_->input(operand);
    return w_->read(vector, w_->offset_at({index}, vector));
  }

  void begin() {
    const Dim sharers = floor_div(q_.shape[1], k_.shape[1]);
    const Dim rows = sharers * q_.shape[2];
    const Dim blocks = ceil_div(rows, Dim(kQueries));
    const Text type = arithmetic_type(dtype_);
    w_->begin(w_->device().group_size, q_.shape[0] * k_.shape[1] * blocks);
    w_->share(type, formatted("queries[{}][{}]", kQueries, q_.shape[3] + 1));
    w_->share(type, formatted("tile[{}][{}]", keys_, max(k_.shape[3], v_.shape[3]) + 1));
    w_->share(type, formatted("scores[{}][{}]", kQueries, keys_ + 1));
    w_->share(type, formatted("weights[{}][{}]", kQueries, keys_ + 1));
    w_->share("int", formatted("is_open[{}]", kQueries));
    const Texts at = w_->coordinates("GROUP", {q_.shape[0], k_.shape[1], blocks});
    w_->write(R"(
      typedef $T real;
      enum { QUERIES = $queries, KEYS = $keys, LANES = $lanes, KEY_SIZE = $key_size, VALUE_SIZE = $value_size };
      enum { COLUMNS = (VALUE_SIZE + LANES - 1) / LANES };
      const int query = THREAD / LANES, lane = THREAD % LANES;
      const index_t batch = $batch, key_head = $key_head, sharers = $sharers;
      const index_t first_row = $block * QUERIES, last_row = LESSER(first_row + QUERIES, $rows) - 1;
      const index_t row = LESSER(first_row + query, last_row);
      const index_t head = key_head * sharers + row % sharers, token = row / sharers;
      for (int i = lane; i < KEY_SIZE; i += LANES) queries[query][i] = $q * $scale;
      if (lane == 0) is_open[query] = 0;
      real sums[COLUMNS] = {0};
      real top = $sink;
      real total = top == -INF ? 0 : 1;)",
              {{"T", type},
               {"queries", std::to_string(kQueries)},
               {"keys", std::to_string(keys_)},
               {"lanes", std::to_string(lanes_)},
               {"key_size", to_string(k_.shape[3])},
               {"value_size", to_string(v_.shape[3])},
               {"batch", at[0]},
               {"key_head", at[1]},
               {"block", at[2]},
               {"sharers", w_->size(sharers)},
               {"rows", w_->size(rows)},
               {"q", w_->read(q_, w_->offset_at({"batch", "head", "token", "i"}, q_))},
               {"scale", w_->read(w_->input(kScale), "0")},
               {"sink", w_->node().input(kSinks) ? vector_element(kSinks, "head") : "-INF"}});
  }

  // The tiles that no query of the group can see are left out.
  void find_visible_keys() {
    const auto bound = [](int64_t size) {
      return std::to_string(size < 0 ? kMostSize * 4 : std::min(size, kMostSize * 4));
    };
    const Node& node = w_->node();
    const Text keys = w_->size(k_.shape[2]);
    w_->write(R"(
      const i64 given_count = $count, given_origin = $origin;
      const i64 origin = CLAMPED(given_origin, -((i64)1 << 57), (i64)1 << 57);
      const i64 key_count = CLAMPED(given_count, 0, $keys);
      const i64 earliest = origin + first_row / sharers - $before;
      const i64 latest = origin + last_row / sharers + $after + 1;
      const i64 own_earliest = origin + token - $before, own_latest = origin + token + $after + 1;
      const index_t first_key = CLAMPED(earliest, 0, key_count);
      const index_t last_key = CLAMPED(latest, 0, key_count);
      const index_t first_seen = CLAMPED(own_earliest, 0, key_count);
      const index_t last_seen = CLAMPED(own_latest, 0, key_count);)",
              {{"count", node.input(kKeyCounts) ? vector_element(kKeyCounts, "batch") : keys},
               {"origin", node.input(kPositions) ? vector_element(kPositions, "batch") : "0"},
               {"keys", keys},
               {"before", bound(op_->before)},
               {"after", bound(op_->after)}});
  }

  // What lies beyond the keys in use may be anything, so it is not read.
  void fill_tile(const Array& array) {
    w_->write(R"(
      for (int i = THREAD; i < KEYS * $size; i += QUERIES * LANES) {
        const index_t key = start + i / $size;
        tile[i / $size][i % $size] = key < last_key ? $element : 0;
      }
      BARRIER();)",
              {{"size", to_string(array.shape[3])},
               {"element", w_->read(array, w_->offset_at({"batch", "key_head", "key",
                                                          formatted("i % {}", array.shape[3])},
                                                         array))}});
  }

  void apply_masks(const Text& score) {
    const Shape shape = {q_.shape[0], q_.shape[1], q_.shape[2], k_.shape[2]};
    for (size_t i = 0; i < op_->fills.size(); ++i) {
      const Array mask = w_->input(kFirstMask + i).broadcast_to(shape);
      const Text element = w_->read(mask, w_->offset_at({"batch", "head", "token", "key"}, mask));
      if (const std::optional<double> fill = op_->fills[i]) {
        w_->write(formatted("if (!{}) {} = {};", element, score, real_literal(dtype_, *fill)));
      } else {
        w_->write(formatted("{0} += (real){1};\n{0} = {2};", score, element,
                            converted(dtype_, {mask.dtype}, score)));
      }
    }
    if (!op_->floor) return;
    w_->write(formatted("if ({0} < {1}) {0} = {1};", score, real_literal(dtype_, *op_->floor)));
  }

  void write_scores() {
    const int depth = w_->depth();
    w_->write(R"(
      for (int j = lane; j < KEYS; j += LANES) {
        const index_t key = start + j;
        real score = -INF;
        if (key >= first_seen && key < last_seen) {
          score = 0;
          for (int i = 0; i < KEY_SIZE; ++i) score = fma(queries[query][i], tile[j][i], score);)");
    if (op_->softcap > 0) {
      w_->write("score = tanh(score / $cap) * $cap;",
                {{"cap", real_literal(dtype_, op_->softcap)}});
    }
    apply_masks("score");
    if (op_->undefined_rows == UndefinedRows::kZeroIfMasked) {
      w_->write("real bias = 0;");
      apply_masks("bias");
      w_->write("if (bias != -INF) is_open[query] = 1;");
    }
    w_->write("}\nscores[query][j] = score;");
    w_->close_to(depth);
    w_->write("BARRIER();");
  }

  // While every score is minus infinity, the weights are measured from 0.
  void write_weights() {
    w_->write(R"(
      const real old_top = top;
      for (int j = 0; j < KEYS; ++j) top = GREATER(scores[query][j], top);
      const real base = top == -INF ? 0 : top;
      const real shrink = exp(old_top - base);
      for (int j = lane; j < KEYS; j += LANES) weights[query][j] = exp(scores[query][j] - base);)");
  }

  Text is_zero_row() const {
    if (op_->undefined_rows == UndefinedRows::kNan) return w_->size(k_.shape[2]) + " == 0";
    if (op_->undefined_rows == UndefinedRows::kZero) return "!(total > 0)";
    return "!is_open[query]";
  }

  void write_result() {
    const Array y = w_->output();
    w_->write(R"(
      BARRIER();
      const int is_zero = $is_zero;
      EACH(i, COLUMNS) {
        const int column = i * LANES + lane;
        if (first_row + query <= last_row && column < VALUE_SIZE))",
              {{"is_zero", is_zero_row()}});
    w_->assign(y, w_->offset_at({"batch", "token", "head", "column"}, y),
               "is_zero ? 0 : sums[i] / total");
  }

  Writer* w_;
  const Attention* op_;
  Array q_;
  Array k_;
  Array v_;
  DType dtype_;
  int64_t keys_;
  int64_t lanes_;
};

void write_attention(Writer& w) {
  AttentionWriter(w).write();
}

void write_rotary(Writer& w) {
  const Array x = w.input(0);
  const Dim turning = w.input(1).shape.back();
  const int last = x.rank() - 1;
  w.begin_each(x.count());
  const Texts at = w.coordinates("index", {x.axes(0, last).count(), x.shape[last]});
  const auto element = [&](size_t operand, const Text& column) {
    const Array array = w.input(operand);
    const Text row = w.offset(at[0], array.axes(0, last).broadcast_to(x.axes(0, last).shape));
    return w.read(array,
                  formatted("{} + {}", row, w.offset_at({column}, array.axes(last, last + 1))));
  };
  const bool interleaved = w.op<Rotary>().interleaved;
  const Text half = w.size(floor_div(turning, 2));
  w.write(R"(
    const index_t column = $column;
    $T y = $x;
    if (column < $turning) {
      const int is_first = $is_first;
      const $T partner = $partner;
      y = y * $cos + (is_first ? -partner : partner) * $sin;
    })",
          {{"column", at[1]},
           {"T", arithmetic_type(x.dtype)},
           {"x", element(0, "column")},
           {"turning", w.size(turning)},
           {"is_first", interleaved ? "column % 2 == 0" : "column < " + half},
           {"partner",
            element(0, formatted("column + (is_first ? 1 : -1) * {}", interleaved ? "1" : half))},
           {"cos", element(1, "column")},
           {"sin", element(2, "column")}});
  w.assign(w.output(), "index", "y");
}

}  // namespace

void add_attention_kernels(GeneratorTable& table) {
  table.push_back({kOpId<Attention>, write_attention, refuse_attention});
  table.push_back({kOpId<Rotary>, write_rotary});
}

}  // namespace azl::gpu
