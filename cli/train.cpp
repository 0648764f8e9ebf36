// azolla train

#include "reports.h"

namespace azolla::cli {
namespace {

Json as_axis(const std::string& text) {
  const bool is_negative = !text.empty() && text[0] == '-';
  const auto size = as_count(text.substr(is_negative ? 1 : 0)).get<int64_t>();
  return is_negative ? -size : size;
}

void print_start(const Json& run) {
  print_line("Training " + text(run["trainable_elements"]) + " parameters in " +
             text(run["trainable_tensors"]) + " tensors on " + text(run["training_samples"]) +
             " samples, validating on " + text(run["validation_samples"]));
  if (run["first_step"] != 0) print_line("Resuming after step " + text(run["first_step"]));
}

void print_epoch(const Json& epoch) {
  std::string line = "Epoch " + text(epoch["epoch"]) + "/" + text(epoch["of"]) + "  loss " +
                     number_text("%.4g", epoch["loss"]);
  if (epoch.contains("validation_loss")) {
    line += "  validation loss " + number_text("%.4g", epoch["validation_loss"]);
  }
  if (epoch.contains("validation_accuracy")) {
    line += "  accuracy " + number_text("%.2f%%", 100 * epoch["validation_accuracy"].get<double>());
  }
  print_line(line + "  " + duration_text(1000 * epoch["seconds"].get<double>()));
}

void print_train_event(const Json& event) {
  if (event.contains("started")) print_start(event["started"]);
  if (event.contains("epoch")) print_epoch(event);
  if (event.contains("stage")) {
    show_progress(text(event["stage"]), event["done"], event["total"],
                  "loss " + number_text("%.4g", event["loss"]));
  }
}

void print_train(const Json& report) {
  if (report["epochs"].empty()) print_line("No epoch is left to train; --epochs asks for more");
  if (report.contains("checkpoint")) print_line("Checkpoint: " + text(report["checkpoint"]));
  if (report.contains("output")) print_line("Trained model: " + text(report["output"]));
}

void declare_data(Subcommand& train) {
  train.entries("-i,--input", "NAME=FILE", "inputs", as_text,
                "An input's samples, from a .npy file; a model's only input needs no name");
  train.value("--target", "FILE", "target", as_text, "Their labels or targets");
  const Option files = train.entries("--val-input", "NAME=FILE", "validation_inputs", as_text,
                                     "Samples to validate on");
  train.value("--val-target", "FILE", "validation_target", as_text, "Their targets");
  train
      .value("--val-split", "SHARE", "validation_split", as_number,
             "Or hold out this share of the samples (default: 0.1)")
      .excludes(files);
  train.value("--epochs", "N", "epochs", as_count, "Passes over the samples, in all (default: 1)");
  train.value("--batch-size", "N", "batch_size", as_count, "Samples to a batch (default: 32)");
  train.flag("--no-shuffle", "shuffle", false, "Keep the samples in their order");
  train.value("--seed", "N", "seed", as_size,
              "Decides the order and all random values (default: 0)");
}

void declare_objective(Subcommand& train) {
  train.list("--trainable", "PATTERN", "trainable", as_text,
             "Weights to train; * and ? are wildcards (default: all, or none with --lora)");
  train.list("--frozen", "PATTERN", "frozen", as_text, "Weights not to train");
  train.list("--lora", "PATTERN", "lora", as_text,
             "Matrix products to give adapters, by their names or their weights'");
  train.value("--lora-rank", "N", "lora_rank", as_count, "The adapters' rank (default: 8)");
  train.value("--lora-alpha", "X", "lora_alpha", as_number, "Their alpha (default: the rank)");
  train.value("--loss", "NAME", "loss", as_text, "The loss (default: cross_entropy)")
      .one_of({"cross_entropy", "mse", "l1", "bce_with_logits", "output"});
  train.value("--loss-output", "NAME", "loss_output", as_text,
              "The value that the loss is of, or is (default: the first output)");
  train.value("--class-axis", "N", "class_axis", as_axis,
              "The axis of classes (default: the last of up to three, else 1)");
  const std::vector<std::string> modes = {"automatic", "training", "inference", "as_written"};
  train.value("--dropout", "MODE", "dropout", as_text, "Whether Dropout trains").one_of(modes);
  train.value("--batch-norm", "MODE", "batch_norm", as_text, "Whether BatchNormalization trains")
      .one_of(modes);
}

void declare_optimizer(Subcommand& train) {
  train.value("--optimizer", "NAME", "optimizer", as_text, "The optimiser (default: adamw)")
      .one_of({"adamw", "sgd"});
  train.value("--lr,--learning-rate", "X", "learning_rate", as_number, "Its rate (default: 0.001)");
  train.value("--momentum", "X", "momentum", as_number,
              "Beta1 for adamw (default: 0.9), or momentum for sgd (default: 0)");
  train.value("--weight-decay", "X", "weight_decay", as_number,
              "Weight decay (default: 0.01 for adamw, 0 for sgd)");
  train.value("--schedule", "NAME", "schedule", as_text, "How the rate falls (default: constant)")
      .one_of({"constant", "linear", "cosine"});
  train.value("--warmup-steps", "N", "warmup_steps", as_count,
              "Updates over which the rate rises from 0");
  train.value("--accumulation-steps", "N", "accumulation_steps", as_count,
              "Batches to an update (default: 1)");
  train.value("--max-gradient-norm", "X", "max_gradient_norm", as_number,
              "Clip the gradients to this total norm");
}

}  // namespace

void declare_train(CLI::App& app, Command& command) {
  Subcommand train(app, command, "train", "Train or fine-tune a model on samples from .npy files",
                   print_train, print_train_event);
  train.model();
  train.value("-o,--output", "FILE", "output", as_text, "Write the trained model there");
  train.value("--checkpoint", "FILE", "checkpoint", as_text,
              "Save a checkpoint there after each epoch, and when interrupted");
  train.value("--save-every", "STEPS", "save_every", as_count, "Also save after so many updates");
  const Option resume = train.flag(
      "--resume", "resume", true, "Go on from the checkpoint; settings left out stay as they were");
  train.flag("--restart", "restart", true, "Replace the checkpoint if it exists").excludes(resume);
  declare_data(train);
  declare_objective(train);
  declare_optimizer(train);
  train.session_options();
  train.stop_at_events();
}

}  // namespace azolla::cli
