// Samples to train on, from .npy files whose first axis counts them.
#pragma once

#include <span>
#include <vector>

#include "session/training/trainer.h"
#include "tools/request.h"

namespace azl::tools {

struct OwnedBatch {
  std::vector<Datum> inputs;
  Datum target;

  training::Batch view() const { return {inputs, target}; }
};

// Some rows of some tensors. Copies share the tensors.
class Dataset {
 public:
  Dataset() = default;

  // `inputs` gives a file for each of the model's inputs. `target` is a file, or empty.
  Dataset(const training::TrainableModel& model, const Json& inputs, const std::string& target);

  int64_t size() const { return std::ssize(rows_); }

  // The same order for the same seed, in every release and on every system.
  Dataset shuffled(uint64_t seed) const;

  Dataset part(int64_t begin, int64_t count) const;

  // Up to `count` samples, in the types that the model declares.
  OwnedBatch batch(int64_t begin, int64_t count) const;

 private:
  std::vector<Tensor> inputs_;
  std::vector<DType> input_dtypes_;
  std::optional<Tensor> target_;
  Ints rows_;
};

}  // namespace azl::tools
