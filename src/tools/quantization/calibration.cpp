#include "tools/quantization/calibration.h"

#include <algorithm>
#include <cmath>

namespace azl::tools {
namespace {

// Reorders the elements.
void widen(Range& range, std::span<float> all, double percentile) {
  const auto left_out = std::ranges::remove_if(all, [](float x) { return !std::isfinite(x); });
  const std::span<float> values = all.first(all.size() - left_out.size());
  if (values.empty()) return;
  const auto outliers =
      static_cast<ptrdiff_t>(static_cast<double>(values.size()) * (100 - percentile) / 100);
  if (outliers == 0) {
    for (const float x : values) range = {std::min(range.low, x), std::max(range.high, x)};
    return;
  }
  std::ranges::nth_element(values, values.begin() + outliers);
  range.low = std::min(range.low, values[outliers]);
  std::ranges::nth_element(values, values.begin() + outliers, std::greater());
  range.high = std::max(range.high, values[outliers]);
}

}  // namespace

Ranges calibrate(const onnx::Model& model, const std::vector<std::string>& names,
                 const Samples& samples, double percentile, const SessionOptions& options,
                 GraphEditor::Progress progress) {
  Ranges ranges;
  if (names.empty()) return ranges;
  progress(0, samples.size());
  const std::unique_ptr<Session> session = probe_session(model, names, options);
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    for (const NamedFeeds& feeds : samples.read(sample)) {
      try {
        const std::vector<Datum> values = run_named(*session, feeds);
        for (size_t i = 0; i < names.size(); ++i) {
          widen(ranges[names[i]], values[i].tensor().values<float>(), percentile);
        }
      } catch (const Error& error) {
        fail(error.code(), "calibrating on \"{}\": {}", samples.name(sample), error.what());
      }
      progress(sample, samples.size());
    }
  }
  progress(samples.size(), samples.size());
  return ranges;
}

}  // namespace azl::tools
