// The C ABI: operators that the caller supplies.

#include "ops/custom.h"

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace azl;
using namespace azl::capi;

struct azl_call {
  using Owned = std::unique_ptr<azl_value, decltype(&azl_value_release)>;

  const CustomAttributes& named;
  std::span<Datum> outputs;
  std::vector<Owned> inputs;
  std::vector<Owned> attributes;
};

namespace {

// The caller's function and what it works with.
class Callback {
 public:
  Callback(azl_operator run, void* user_data, void (*release)(void*))
      : run_(run), user_data_(user_data, release != nullptr ? release : +[](void*) {}) {}

  bool is_null() const { return run_ == nullptr; }

  void operator()(const CustomAttributes& attributes, std::span<const Datum> inputs,
                  std::span<Datum> outputs) const {
    azl_call call{attributes, outputs};
    for (const Datum& input : inputs) call.inputs.emplace_back(new_value(input), azl_value_release);
    for (const auto& [name, tensor] : attributes) {
      call.attributes.emplace_back(new_value(tensor), azl_value_release);
    }
    if (azl_status* status = run_(user_data_.get(), &call)) throw_status(status);
  }

 private:
  azl_operator run_;
  std::shared_ptr<void> user_data_;
};

}  // namespace

azl_status* azl_options_add_operator(azl_options* options, const char* domain, const char* name,
                                     azl_operator run, void* user_data,
                                     void (*release)(void* user_data)) {
  return guarded([&] {
    const Callback callback(run, user_data, release);
    if (callback.is_null()) null_argument("the operator's function");
    CustomOperator added{required(domain, "the domain"), required(name, "the name"), callback};
    if (added.domain == "ai.onnx") added.domain.clear();
    auto& operators = required(options, "the options")->session.custom_operators;
    std::erase_if(operators, [&](const auto& other) {
      return other->domain == added.domain && other->name == added.name;
    });
    operators.push_back(std::make_shared<const CustomOperator>(std::move(added)));
  });
}

size_t azl_call_input_count(const azl_call* call) {
  return call != nullptr ? call->inputs.size() : 0;
}

const azl_value* azl_call_input(const azl_call* call, size_t index) {
  return index < azl_call_input_count(call) ? call->inputs[index].get() : nullptr;
}

const char* azl_call_attribute_name(const azl_call* call, size_t index) {
  return call != nullptr && index < call->named.size() ? call->named[index].first.c_str() : nullptr;
}

const azl_value* azl_call_attribute(const azl_call* call, const char* name) {
  if (call == nullptr || name == nullptr) return nullptr;
  for (size_t i = 0; i < call->named.size(); ++i) {
    if (call->named[i].first == name) return call->attributes[i].get();
  }
  return nullptr;
}

size_t azl_call_output_count(const azl_call* call) {
  return call != nullptr ? call->outputs.size() : 0;
}

azl_status* azl_call_set_output(azl_call* call, size_t index, const azl_value* value) {
  return guarded([&] {
    const std::span<Datum> outputs = required(call, "the call")->outputs;
    if (index >= outputs.size()) {
      fail(ErrorCode::kRunFailed, "the node has {} outputs, so no output {}", outputs.size(),
           index);
    }
    outputs[index] = value != nullptr ? host_value(value->datum) : Datum();
  });
}
