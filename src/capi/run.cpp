// The C ABI: running a session.

#include <algorithm>
#include <unordered_set>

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
  if (other.is_none() || other.tensor().device() != buffer.device()) return false;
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

// The values that a run is asked for, each once, or null if they are all outputs of the model.
std::unique_ptr<OwnedPorts> intermediate_values(const azl_session& session,
                                                std::span<const char* const> names) {
  const auto is_output = [&](const char* name) {
    return session.outputs.has(required(name, "a name"));
  };
  if (std::ranges::all_of(names, is_output)) return nullptr;
  std::vector<onnx::ValueInfo> wanted;
  std::unordered_set<std::string_view> seen;
  for (size_t position = 0; position < names.size(); ++position) {
    const std::string_view name = required(names[position], "a name");
    // This throws, with the names of the outputs.
    if (!session.session.has_value(name)) session.outputs.find(names.data(), position);
    if (seen.insert(name).second) wanted.push_back({std::string(name)});
  }
  return std::make_unique<OwnedPorts>(std::move(wanted));
}

// Where each port's result is wanted; empty if there is no list.
std::vector<const Device*> devices_by_port(const Ports& ports, const char* const* names,
                                           const azl_device* const* devices, size_t count) {
  if (devices == nullptr) return {};
  std::vector<const Device*> wanted(ports.count());
  for (size_t position = 0; position < count; ++position) {
    wanted[ports.find(names, position)] = internal_device(devices[position]);
  }
  return wanted;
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
  return azl_session_run_to(session, options, input_names, inputs, input_count, output_names,
                            outputs, output_count, nullptr);
}

azl_status* azl_session_run_to(const azl_session* session, const azl_run_options* options,
                               const char* const* input_names, const azl_value* const* inputs,
                               size_t input_count, const char* const* output_names,
                               azl_value** outputs, size_t output_count,
                               const azl_device* const* output_devices) {
  return guarded([&] {
    required(session, "the session");
    if (input_count > 0) required(inputs, "the inputs");
    if (output_count > 0) required(outputs, "the outputs");
    const std::unique_ptr<OwnedPorts> chosen =
        intermediate_values(*session, {output_names, output_names != nullptr ? output_count : 0});
    const Ports& ports = chosen ? chosen->ports : session->outputs;

    std::vector<Datum> slots(session->inputs.count() + ports.count());
    const std::span<Datum> feeds = std::span(slots).first(session->inputs.count());
    const std::span<Datum> results = std::span(slots).last(ports.count());
    arrange(session->inputs, input_names, {inputs, input_count}, feeds);
    arrange(ports, output_names, {outputs, output_count}, results);
    check_buffers(ports, feeds, results);

    const auto devices = devices_by_port(ports, output_names, output_devices, output_count);
    RunOptions controls = internal_options(options);
    Profile::Run profiled(session->profile, controls);
    if (chosen) {
      session->session.run_for(chosen->infos, feeds, results, controls, devices);
    } else {
      session->session.run(feeds, results, controls, devices);
    }
    hand_over(ports, output_names, results, {outputs, output_count});
  });
}
