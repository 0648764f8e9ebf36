// The C ABI: running a session.

#include <algorithm>

#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace azl;
using namespace azl::capi;

namespace {

bool overlaps(const Tensor& buffer, const Datum& other) {
  if (other.is_sequence()) {
    return std::ranges::any_of(other.sequence(),
                               [&](const Datum& item) { return overlaps(buffer, item); });
  }
  if (other.is_map())
    return overlaps(buffer, other.map().keys) || overlaps(buffer, other.map().values);
  if (other.is_none()) return false;
  const auto first = reinterpret_cast<uintptr_t>(buffer.data());
  const auto other_first = reinterpret_cast<uintptr_t>(other.tensor().data());
  return std::max(first, other_first) <
         std::min(first + buffer.byte_size(), other_first + other.tensor().byte_size());
}

// The session itself takes care of a buffer that overlaps an input tensor.
void check_buffers(const Ports& ports, std::span<const Datum> feeds,
                   std::span<const Datum> buffers) {
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Datum& buffer = buffers[index];
    if (buffer.is_none()) continue;
    if (!buffer.is_tensor()) {
      fail(ErrorCode::kInvalidArgument, "the buffer for output \"{}\" must be a tensor, not {}",
           ports.name(index), buffer);
    }
    const auto shared = [&](const Datum& other) { return overlaps(buffer.tensor(), other); };
    const auto shared_item = [&](const Datum& feed) { return !feed.is_tensor() && shared(feed); };
    if (std::ranges::any_of(buffers.first(index), shared) ||
        std::ranges::any_of(feeds, shared_item)) {
      fail(ErrorCode::kInvalidArgument,
           "the buffer for output \"{}\" overlaps another buffer, or a sequence or map",
           ports.name(index));
    }
  }
}

}  // namespace

azl_status* azl_run_options_create(azl_run_options** options) {
  return create(options, [] { return new azl_run_options; });
}

void azl_run_options_release(azl_run_options* options) {
  delete options;
}

void azl_run_options_set_cancelled(azl_run_options* options, int cancelled) {
  if (options != nullptr) options->cancelled = cancelled != 0;
}

void azl_run_options_set_stop_check(azl_run_options* options, int (*should_stop)(void* user_data),
                                    void* user_data) {
  if (options == nullptr) return;
  options->should_stop = should_stop;
  options->user_data = user_data;
}

azl_status* azl_session_run(const azl_session* session, const azl_run_options* options,
                            const char* const* input_names, const azl_value* const* inputs,
                            size_t input_count, const char* const* output_names,
                            azl_value** outputs, size_t output_count) {
  return guarded([&] {
    required(session, "the session");
    if (input_count > 0) required(inputs, "the inputs");
    if (output_count > 0) required(outputs, "the outputs");

    std::vector<Datum> slots(session->inputs.count() + session->outputs.count());
    const std::span<Datum> feeds = std::span(slots).first(session->inputs.count());
    const std::span<Datum> results = std::span(slots).last(session->outputs.count());
    arrange(session->inputs, input_names, {inputs, input_count}, feeds);
    arrange(session->outputs, output_names, {outputs, output_count}, results);
    check_buffers(session->outputs, feeds, results);

    session->session.run(feeds, results, internal_options(options));
    hand_over(session->outputs, output_names, results, {outputs, output_count});
  });
}
