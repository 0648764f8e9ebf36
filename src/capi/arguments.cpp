#include "capi/arguments.h"

#include <algorithm>

namespace azl::capi {

RunOptions internal_options(const azl_run_options* options) {
  if (options == nullptr) return {};
  const auto ask = [](void* data) {
    const auto* asked = static_cast<const azl_run_options*>(data);
    return asked->should_stop(asked->user_data) != 0;
  };
  return {&options->cancelled, options->should_stop != nullptr ? +ask : nullptr,
          const_cast<azl_run_options*>(options)};
}

void arrange(const Ports& ports, const char* const* names, std::span<const azl_value* const> values,
             std::span<Datum> slots) {
  for (size_t position = 0; position < values.size(); ++position) {
    const size_t index = ports.find(names, position);
    if (values[position] == nullptr) continue;
    if (!slots[index].is_none()) {
      fail(ErrorCode::kInvalidArgument, "\"{}\" is given twice", ports.name(index));
    }
    slots[index] = values[position]->datum;
  }
}

void hand_over(const Ports& ports, const char* const* names, std::span<Datum> results,
               std::span<azl_value*> outputs) {
  const Scratch scratch(outputs.size() * sizeof(azl_value*));
  azl_value** const made = scratch.as<azl_value*>();
  size_t done = 0;
  try {
    for (; done < outputs.size(); ++done) {
      Datum& result = results[ports.find(names, done)];
      // A name may be asked for twice, so only results taken in order can be moved.
      const bool wanted = outputs[done] == nullptr;
      made[done] = !wanted ? nullptr : new_value(names == nullptr ? std::move(result) : result);
    }
  } catch (...) {
    std::for_each(made, made + done, azl_value_release);
    throw;
  }
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (made[position] != nullptr) outputs[position] = made[position];
  }
}

}  // namespace azl::capi
