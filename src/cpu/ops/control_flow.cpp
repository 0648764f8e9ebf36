// Kernels that run other graphs.
#include "ops/control_flow.h"

#include <cstring>
#include <limits>

#include "cpu/kernel_table.h"
#include "runtime/part_kernel.h"
#include "runtime/partition.h"
#include "runtime/variants.h"
#include "tensor/convert.h"
#include "tensor/device.h"

namespace azl::cpu {
namespace {

using Data = std::vector<Datum>;

int64_t single_integer(const Datum& datum, std::string_view what) {
  const Tensor& tensor = datum.tensor();
  if (tensor.count() != 1 || !(is_integer(tensor.dtype()) || tensor.dtype() == DType::kBool)) {
    fail("{} must be a single integer or bool, not {}", what, tensor);
  }
  int64_t value = 0;
  convert(tensor.dtype(), tensor.data(), DType::kInt64, &value, 1);
  return value;
}

Data inputs_from(const KernelCall& call, size_t first) {
  Data inputs;
  inputs.reserve(call.input_count());
  for (size_t i = first; i < call.input_count(); ++i) inputs.push_back(call.input_datum(i));
  return inputs;
}

void set_outputs(const KernelCall& call, std::span<const Datum> results) {
  for (size_t i = 0; i < results.size(); ++i) call.set_output(i, results[i].owned());
}

void fetch(Data& results) {
  for (Datum& result : results) {
    if (result.is_tensor() && result.tensor().device() != nullptr) {
      result = on_device(result.tensor(), nullptr);
    }
  }
}

// Subgraphs and parts are built without speculation.
void run_unguarded(const Executable& graph, const Data& inputs, Data& outputs, RunContext& run) {
  const bool has_no_guards = graph.run(inputs, outputs, run);
  AZL_ASSERT(has_no_guards);
}

void run_subgraph(const Executable& graph, const Data& inputs, Data& outputs, RunContext& run) {
  run_unguarded(graph, inputs, outputs, run);
  fetch(outputs);
}

class IfKernel final : public Kernel {
 public:
  IfKernel(const If& op, const Compiler& compiler)
      : then_branch_(compiler.compile(*op.then_branch)),
        else_branch_(compiler.compile(*op.else_branch)) {}

  bool makes_outputs() const override { return true; }

  void run(const KernelCall& call) const override {
    const bool condition = single_integer(call.input_datum(0), "the condition") != 0;
    Data results(call.output_count());
    run_subgraph(condition ? *then_branch_ : *else_branch_, inputs_from(call, 1), results,
                 call.run());
    set_outputs(call, results);
  }

 private:
  ExecutablePointer then_branch_;
  ExecutablePointer else_branch_;
};

// One slice from each iteration, in memory that doubles as it fills.
class Stack {
 public:
  void push(const Tensor& slice, int64_t expected_count, RunContext& run) {
    if (count_ == 0) {
      dims_ = slice.dims();
    } else if (slice.dims() != dims_ || slice.dtype() != memory_.dtype()) {
      fail("iteration {} gives {} to stack on {}", count_, slice,
           type_text(memory_.dtype(), dims_));
    }
    if (count_ == 0 || count_ == memory_.dims()[0]) {
      grow(slice, count_ == 0 ? expected_count : 2 * count_, run);
    }
    const DType stored = memory_.dtype();
    const int64_t size = byte_size(stored, slice.count());
    if (is_sub_byte(stored) && slice.count() * bit_width(stored) % 8 != 0) {
      fail(ErrorCode::kUnsupported, "cannot stack {}, which does not fill whole bytes", slice);
    }
    if (size > 0) std::memcpy(bytes() + count_ * size, slice.data(), size);
    if (stored == DType::kString) string_holders_.push_back(slice);
    ++count_;
  }

  bool empty() const { return count_ == 0; }

  Tensor finish() const {
    Ints dims = dims_;
    dims.insert(dims.begin(), count_);
    return {memory_.dtype(), std::move(dims), memory_.data(), memory_.storage()};
  }

 private:
  std::byte* bytes() const { return static_cast<std::byte*>(memory_.data()); }

  void grow(const Tensor& slice, int64_t capacity, RunContext& run) {
    Tensor larger = run.allocate(slice.dtype(), {capacity, slice.count()});
    if (count_ > 0) std::memcpy(larger.data(), bytes(), memory_.byte_size());
    memory_ = std::move(larger);
  }

  Tensor memory_;
  std::vector<Tensor> string_holders_;
  Ints dims_;
  int64_t count_ = 0;
};

class LoopKernel final : public Kernel {
 public:
  LoopKernel(const Loop& op, const Compiler& compiler)
      : body_(compiler.compile(*op.body)),
        state_count_(op.state_count),
        empty_stacks_(op.empty_stacks) {}

  bool makes_outputs() const override { return true; }

  void run(const KernelCall& call) const override {
    const bool conditional = call.has_input(1);
    const int64_t trips = call.has_input(0) ? single_integer(call.input_datum(0), "the trip count")
                                            : std::numeric_limits<int64_t>::max();
    bool go_on = !conditional || single_integer(call.input_datum(1), "the condition") != 0;
    const int64_t expected_trips =
        conditional || !call.has_input(0) ? std::min<int64_t>(trips, 16) : trips;

    Data inputs = inputs_from(call, 0);
    Data results(1 + call.output_count());
    std::vector<Stack> stacks(empty_stacks_.size());
    for (int64_t trip = 0; trip < trips && (go_on || !conditional); ++trip) {
      call.run().poll();
      inputs[0] = Tensor::scalar(trip);
      inputs[1] = Tensor::scalar(go_on);
      run_subgraph(*body_, inputs, results, call.run());
      go_on = single_integer(results[0], "the body's condition") != 0;
      for (size_t i = 0; i < stacks.size(); ++i) {
        stacks[i].push(results[1 + state_count_ + i].tensor(), expected_trips, call.run());
      }
      for (size_t i = 0; i < state_count_; ++i) inputs[2 + i] = std::move(results[1 + i]);
      std::fill(results.begin(), results.end(), Datum());
    }

    set_outputs(call, std::span(inputs).subspan(2, state_count_));
    size_t parameter = 0;
    for (size_t i = 0; i < stacks.size(); ++i) {
      Ints dims(empty_stacks_[i].rank());
      for (int64_t& size : dims) size = call.parameter(parameter++);
      call.set_output(state_count_ + i, stacks[i].empty() ? Tensor(empty_stacks_[i].dtype, dims)
                                                          : stacks[i].finish());
    }
  }

 private:
  ExecutablePointer body_;
  size_t state_count_;
  Types empty_stacks_;
};

class DeferredKernel final : public Kernel {
 public:
  DeferredKernel(const Deferred& op, const Compiler& compiler) : variants_(op.source, compiler) {}

  void run(const KernelCall& call) const override {
    Data results(call.output_count());
    variants_.run(inputs_from(call, 0), results, call.run());
    fetch(results);
    set_outputs(call, results);
  }

 private:
  Variants variants_;
};

class CallKernel final : public PartKernel {
 public:
  CallKernel(const Call& op, const CompileContext& context)
      : executable_(op.provider->compile(*op.lowered, context)), device_(op.provider->device()) {}

  void run_into(const KernelCall& call, Data results) const override {
    for (Datum& buffer : results) {
      if (buffer.is_tensor() && buffer.tensor().device() != device_) buffer = {};
    }
    run_unguarded(*executable_, inputs_from(call, 0), results, call.run());
    set_outputs(call, results);
  }

 private:
  ExecutablePointer executable_;
  const Device* device_;
};

class FetchKernel final : public Kernel {
 public:
  bool makes_outputs() const override { return true; }

  void run(const KernelCall& call) const override {
    call.set_output(0, on_device(call.input_tensor(0), nullptr));
  }
};

template <class Op, class OpKernel>
KernelPointer make(KernelSetup& setup) {
  return std::make_unique<OpKernel>(setup.op<Op>(), *setup.context().compiler);
}

KernelPointer make_call(KernelSetup& setup) {
  return std::make_unique<CallKernel>(setup.op<Call>(), setup.context());
}

KernelPointer make_fetch(KernelSetup& /*setup*/) {
  return std::make_unique<FetchKernel>();
}

}  // namespace

void add_control_flow_kernels(KernelTable& table) {
  table.insert(table.end(), {
                                {kOpId<If>, make<If, IfKernel>},
                                {kOpId<Loop>, make<Loop, LoopKernel>},
                                {kOpId<Call>, make_call},
                                {kOpId<Fetch>, make_fetch},
                                {kOpId<Deferred>, make<Deferred, DeferredKernel>},
                            });
}

}  // namespace azl::cpu
