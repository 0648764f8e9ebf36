// What the handles of the C ABI for training hold.
#pragma once

#include <azolla/training.h>

#include <iterator>

#include "capi/boundary.h"
#include "capi/exclusive.h"
#include "capi/handles.h"
#include "session/training/trainer.h"

struct azl_training_options {
  azl::training::TrainingOptions training;
};

struct azl_checkpoint {
  azl::training::Checkpoint contents;
};

struct azl_trainer {
  azl_trainer(azl::onnx::Model model, const azl::SessionOptions& session,
              const azl::training::TrainingOptions& training)
      : trainer(std::move(model), session, training), inputs(trainer.inputs(), "input") {}

  azl::training::Trainer trainer;
  azl::capi::Ports inputs;
  std::atomic<bool> in_use = false;
};

namespace azl::capi {

// Calls `body(trainer)`, while no other call can use the trainer.
template <class Body>
azl_status* with_trainer(azl_trainer* handle, const Body& body) noexcept {
  return guarded([&] {
    const Exclusive exclusive(required(handle, "the trainer")->in_use, "trainer");
    body(handle->trainer);
  });
}

// The same, storing what `make(trainer)` returns as `create` does.
template <class T, class Make>
azl_status* create_with_trainer(azl_trainer* handle, T** result, const Make& make) noexcept {
  return create(result, [&] {
    const Exclusive exclusive(required(handle, "the trainer")->in_use, "trainer");
    return make(handle->trainer);
  });
}

// A tensor on the host. Throws for any other kind of value.
Tensor required_tensor(const azl_value* value);

// An item of any container; null past the last.
template <class Items>
const typename Items::value_type* item_at(const Items& items, size_t index) {
  return index < items.size() ? &*std::next(items.begin(), static_cast<ptrdiff_t>(index)) : nullptr;
}

}  // namespace azl::capi
