#include "tools/machine_limits.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "formats/onnx_editing.h"
#include "session/session.h"
#include "tools/stopwatch.h"

namespace azl::tools {
namespace {

// The shortest of several calls, in seconds.
double best_time(FunctionRef<void()> work, double milliseconds) {
  constexpr int kFewestCalls = 3;
  const Stopwatch total;
  double best = INFINITY;
  for (int calls = 0; calls < kFewestCalls || total.milliseconds() < milliseconds; ++calls) {
    const Stopwatch watch;
    work();
    best = std::min(best, watch.milliseconds() / 1000);
  }
  return best;
}

// The weights fit a second-level cache, and each thread has many rows to multiply by them.
double product_rate(const std::string& op_type, DType left, DType right, int threads) {
  constexpr int64_t kSide = 384;
  const Tensor rows = Tensor::zeros(left, {kSide * threads, kSide});
  onnx::Model model{.ir_version = 8, .opsets = {{"", 13}}};
  model.graph.nodes = {{.op_type = op_type, .inputs = {"rows", "weights"}, .outputs = {"result"}}};
  model.graph.initializers = {{"weights", Tensor::zeros(right, {kSide, kSide})}};
  model.graph.inputs = {{"rows", onnx::tensor_type(left, rows.dims())}};
  model.graph.outputs = {{"result"}};
  const Session session(std::move(model), {.threads = threads});

  const Datum input = rows;
  Datum result;
  const auto multiply = [&] { session.run({&input, 1}, {&result, 1}); };
  return 2 * static_cast<double>(rows.count() * kSide) / best_time(multiply, 60);
}

// The faster of reading, and of copying one half to the other. Each thread has its own share.
double transfer_rate(std::byte* zeros, int64_t size, const Threads& threads) {
  constexpr int64_t kLeastBytes = int64_t{16} << 20;
  const int64_t share = size / threads.count();
  const int64_t passes = ceil_div(kLeastBytes, share);
  const auto time_of = [&](FunctionRef<void(std::byte*)> pass) {
    const auto task = [&](int64_t thread) {
      for (int64_t i = 0; i < passes; ++i) {
        pass(zeros + thread * share);
        std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the passes from being merged.
      }
    };
    return best_time([&] { threads.for_each(threads.count(), task); }, 5);
  };
  const double reading =
      time_of([&](std::byte* data) { AZL_ASSERT(std::memchr(data, 1, share) == nullptr); });
  const double copying =
      time_of([&](std::byte* data) { std::memcpy(data + share / 2, data, share / 2); });
  return static_cast<double>(passes * size) / std::min(reading, copying);
}

std::vector<MachineLimits::Bandwidth> measure_bandwidths(const Threads& threads) {
  constexpr int64_t kSmallestShare = int64_t{16} << 10;
  constexpr int64_t kLargestSet = int64_t{256} << 20;
  const Buffer zeros(kLargestSet);
  std::memset(zeros.data(), 0, zeros.size());
  std::vector<MachineLimits::Bandwidth> rates;
  double fastest = 0;
  for (int64_t size = kLargestSet; rates.empty() || size >= kSmallestShare * threads.count();
       size /= 4) {
    fastest = std::max(fastest, transfer_rate(zeros.data(), size, threads));
    rates.insert(rates.begin(), {size, fastest});
  }
  return rates;
}

}  // namespace

double MachineLimits::bandwidth(int64_t working_set) const {
  double rate = bandwidths.front().bytes;
  for (const Bandwidth& level : bandwidths) {
    if (level.working_set <= working_set) rate = level.bytes;
  }
  return rate;
}

MachineLimits measure_limits(int threads) {
  const Threads pool(threads);
  return {product_rate("MatMul", DType::kFloat32, DType::kFloat32, pool.count()),
          product_rate("MatMulInteger", DType::kUint8, DType::kInt8, pool.count()),
          measure_bandwidths(pool)};
}

}  // namespace azl::tools
