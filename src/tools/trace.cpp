#include "tools/trace.h"

#include <algorithm>

#include "formats/onnx_model.h"
#include "ops/control_flow.h"
#include "runtime/partition.h"
#include "session/plugins.h"
#include "tools/request.h"

namespace azl::tools {
namespace {

constexpr size_t kMostEvents = 1'000'000;

int64_t elements_in_memory(const TensorView& view) {
  int64_t count = std::min<int64_t>(view.count, 1);
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] != 0) count *= view.dims[axis];
  }
  return count;
}

std::vector<TracedOperand> operands_in(const std::vector<int>& slots, const Schedule& schedule,
                                       const TensorView* views) {
  std::vector<TracedOperand> operands(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] < 0 || views[slots[i]].dtype == DType::kUndefined) continue;
    const TensorView& view = views[slots[i]];
    const Slot& root = schedule.slots[schedule.slots[slots[i]].root];
    operands[i] = {view.dtype, Ints(view.dims.begin(), view.dims.end()), elements_in_memory(view),
                   root.home == Slot::Home::kConstant};
  }
  return operands;
}

bool runs_others(const Step& step) {
  constexpr std::string_view kNames[] = {Call::kName, If::kName, Loop::kName, Deferred::kName};
  return std::ranges::count(kNames, step.op_name) > 0;
}

// [{"float": [1, 3, 224, 224]}]
Json types_and_shapes(const std::vector<TracedOperand>& operands) {
  constexpr size_t kPrefixLength = std::string_view("tensor(").size();
  Json list = Json::array();
  for (const TracedOperand& operand : operands) {
    if (operand.dtype == DType::kUndefined) continue;
    std::string type = to_string(onnx::Type{onnx::Type::Kind::kTensor, operand.dtype});
    type.pop_back();
    list.push_back({{type.substr(kPrefixLength), operand.dims}});
  }
  return list;
}

std::string size_text(const std::vector<TracedOperand>& operands, bool of_constants) {
  int64_t bytes = 0;
  for (const TracedOperand& operand : operands) {
    if (operand.count > 0 && operand.is_constant == of_constants) {
      bytes += byte_size(operand.dtype, operand.count);
    }
  }
  return std::to_string(bytes);
}

// The fields of a kernel's events that are the same in each.
std::string kernel_fields(const TracedKernel& kernel, size_t position) {
  Json nodes = Json::array();
  for (const auto& source : kernel.origin) nodes.push_back(source->name);
  const Json arguments = {{"op_name", kernel.op_type()},
                          {"provider", kernel.provider},
                          {"node_index", std::to_string(position)},
                          {"activation_size", size_text(kernel.inputs, false)},
                          {"parameter_size", size_text(kernel.inputs, true)},
                          {"output_size", size_text(kernel.outputs, false)},
                          {"input_type_shape", types_and_shapes(kernel.inputs)},
                          {"output_type_shape", types_and_shapes(kernel.outputs)},
                          {"kernel", kernel.op_name},
                          {"fused_nodes", nodes}};
  return formatted(R"("cat":"Node","name":{},"args":{})", to_text(kernel.name() + "_kernel_time"),
                   to_text(arguments));
}

}  // namespace

std::string TracedKernel::name() const {
  return origin.empty() ? std::string(op_name) : origin.front()->name;
}

std::string TracedKernel::op_type() const {
  return origin.empty() ? std::string(op_name) : origin.front()->op_type;
}

Trace::Run::~Run() {
  try {
    trace_->add_span("model_run", start_);
  } catch (const std::bad_alloc&) {
    // The run itself is sound, and only this event is lost.
  }
}

void Trace::Run::kernel_begins(const Step& step) {
  const Call* call = step.op ? step.op->as<Call>() : nullptr;
  std::string_view provider = call != nullptr ? call->provider->name() : step.provider;
  if (provider.empty())
    provider = !open_.empty() && open_.back().is_part ? open_.back().provider : kCpuProviderName;
  open_.push_back({0, 0, provider, call != nullptr});
  open_.back().start = trace_->now();
}

void Trace::Run::kernel_ends(const Schedule& schedule, const Step& step, const TensorView* views) {
  const int64_t duration = trace_->now() - open_.back().start;
  const Open ended = open_.back();
  open_.pop_back();

  TracedKernel kernel = {step.op_name,
                         step.op,
                         step.origin,
                         std::string(ended.provider),
                         operands_in(step.inputs, schedule, views),
                         operands_in(step.outputs, schedule, views),
                         runs_others(step)};
  {
    const std::lock_guard lock(trace_->mutex_);
    if (trace_->events_.size() >= kMostEvents) return;
    trace_->add({.kernel = trace_->position_of(step, std::move(kernel)),
                 .start = ended.start,
                 .duration = duration,
                 .own_duration = duration - ended.inner_time,
                 .depth = static_cast<int>(open_.size())});
  }
  // The time that recording takes is no kernel's own.
  if (!open_.empty()) open_.back().inner_time += trace_->now() - ended.start;
}

int64_t Trace::now() const {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - origin_).count();
}

void Trace::add_span(std::string name, int64_t start) {
  const int64_t duration = now() - start;
  const std::lock_guard lock(mutex_);
  if (events_.size() >= kMostEvents) return;
  add({.span = std::move(name), .start = start, .duration = duration});
}

bool Trace::is_full() const {
  const std::lock_guard lock(mutex_);
  return events_.size() >= kMostEvents;
}

void Trace::add(TraceEvent event) {
  const std::thread::id thread = std::this_thread::get_id();
  event.thread = static_cast<int>(std::ranges::find(threads_, thread) - threads_.begin());
  if (event.thread == std::ssize(threads_)) threads_.push_back(thread);
  events_.push_back(std::move(event));
}

// A step's address may be that of an earlier one whose program is gone, so all else is compared.
int Trace::position_of(const Step& step, TracedKernel kernel) {
  uint64_t hash = reinterpret_cast<uintptr_t>(&step);
  for (const TracedOperand& input : kernel.inputs) hash = hash_combine(hash, input.count);
  const auto [first, last] = kernels_by_hash_.equal_range(hash);
  for (auto entry = first; entry != last; ++entry) {
    const TracedKernel& known = kernels_[entry->second];
    if (known.op == kernel.op && known.origin == kernel.origin && known.inputs == kernel.inputs &&
        known.outputs == kernel.outputs) {
      return entry->second;
    }
  }
  const auto position = static_cast<int>(kernels_.size());
  kernels_.push_back(std::move(kernel));
  kernels_by_hash_.emplace(hash, position);
  return position;
}

std::string Trace::chrome_json() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> fields;
  for (const TracedKernel& kernel : kernels_)
    fields.push_back(kernel_fields(kernel, fields.size()));

  std::string text = "[";
  for (const TraceEvent& event : events_) {
    // Both ends are rounded down to microseconds, so that events still nest.
    const int64_t start = event.start / 1000;
    const int64_t end = (event.start + event.duration) / 1000;
    const std::string rest =
        event.kernel >= 0
            ? fields[event.kernel]
            : formatted(R"("cat":"Session","name":{},"args":{{}})", to_text(event.span));
    text += text.size() > 1 ? ",\n" : "\n";
    text += formatted(R"({{"ph":"X","pid":1,"tid":{},"ts":{},"dur":{},{}}})", event.thread + 1,
                      start, end - start, rest);
  }
  return text + "\n]\n";
}

}  // namespace azl::tools
