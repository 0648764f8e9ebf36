// Fine-tunes the classifier of flowers, and exports it. Usage: fine_tune iris.onnx tuned.onnx

#include <algorithm>
#include <azolla/training.hpp>
#include <cstdio>

#include "flowers.h"

namespace {

int count_right(const char* model, const azolla::NamedValues& inputs) {
  const auto outputs = azolla::Session(model).run(inputs);
  const float* row = outputs[0].data<float>();
  int right = 0;
  for (const int64_t species : kSpecies) {
    right += std::max_element(row, row + 3) - row == species ? 1 : 0;
    row += 3;
  }
  return right;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: fine_tune iris.onnx tuned.onnx");
  const auto flowers = azolla::Value::borrow(kFlowers[0], {kFlowerCount, kMeasurementCount});
  const auto species = azolla::Value::borrow(kSpecies, {kFlowerCount});
  const azolla::NamedValues inputs = {{"measurements", flowers}};

  constexpr int kSteps = 200;
  azolla::TrainingOptions options;
  options.set_loss(AZL_LOSS_CROSS_ENTROPY)
      .set_optimizer(azolla::AdamW{0.02})
      .set_schedule(AZL_SCHEDULE_COSINE, 10, kSteps);
  azolla::Trainer trainer(arguments[1], options);
  for (int step = 0; step < kSteps; ++step) trainer.train_step(inputs, species);
  trainer.export_model(arguments[2]);

  std::printf("%d right before, %d after\n", count_right(arguments[1], inputs),
              count_right(arguments[2], inputs));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
