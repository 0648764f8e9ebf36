#include "session/training/checkpoint.h"

#include <algorithm>

#include "base/file.h"
#include "base/hash.h"
#include "tensor/number_text.h"

namespace azl::training {
namespace {

constexpr const char* kFormatKey = "format";
constexpr const char* kVersionKey = "format_version";
constexpr const char* kChecksumKey = "checksum";

constexpr std::string_view kFormat = "azolla.checkpoint";
constexpr std::string_view kVersion = "1";

// Calls `visit(key, field)` for every number of a Progress.
template <class Visit>
void for_each_number(Progress& progress, const Visit& visit) {
  UpdateSettings& settings = progress.settings;
  visit("step", progress.steps);
  visit("accumulation.done", progress.accumulated);
  visit("accumulation.steps", settings.accumulation);
  visit("max_gradient_norm", settings.max_gradient_norm);
  visit("optimizer.learning_rate", settings.optimizer.learning_rate);
  visit("optimizer.weight_decay", settings.optimizer.weight_decay);
  visit("optimizer.momentum", settings.optimizer.momentum);
  visit("optimizer.second_momentum", settings.optimizer.second_momentum);
  visit("optimizer.epsilon", settings.optimizer.epsilon);
  visit("optimizer.nesterov", settings.optimizer.nesterov);
  visit("schedule.warmup_steps", settings.schedule.warmup_steps);
  visit("schedule.total_steps", settings.schedule.total_steps);
  visit("random.seed", progress.seed);
  visit("random.batches", progress.batches);
}

Tensor read_number(const Checkpoint& checkpoint, std::string_view key, DType dtype) {
  const std::string& text = entry_of(checkpoint, key);
  try {
    return numbers_from_text(Tensor::from_strings({}, std::span(&text, 1)), dtype);
  } catch (const Error&) {
    fail(ErrorCode::kInvalidFile, "the checkpoint's {} is \"{}\", not a number", key, text);
  }
}

// The `Kind` whose name the entry is.
template <class Owner>
typename Owner::Kind read_kind(const Checkpoint& checkpoint, std::string_view key) {
  const std::string& name = entry_of(checkpoint, key);
  const auto found = std::ranges::find(Owner::kNames, name);
  if (found == Owner::kNames.end()) {
    fail(ErrorCode::kInvalidFile, "the checkpoint has the unknown {} \"{}\"", key, name);
  }
  return static_cast<typename Owner::Kind>(found - Owner::kNames.begin());
}

// Empty if there is none.
std::string take_entry(Checkpoint& checkpoint, const char* key) {
  const auto entry = checkpoint.metadata.extract(key);
  return entry ? entry.mapped() : "";
}

void refuse_ort_checkpoint(const std::string& path) {
  const MappedFile file(path);
  if (file.text().size() < 8 || file.text().substr(4, 4) != "ODTC") return;
  fail(ErrorCode::kInvalidFile,
       "\"{}\" is a checkpoint of ONNX Runtime; generate the artifacts again with Azolla", path);
}

}  // namespace

Checkpoint read_checkpoint(const std::string& path) {
  refuse_ort_checkpoint(path);
  Checkpoint checkpoint = read_safetensors(path);
  if (take_entry(checkpoint, kFormatKey) != kFormat) {
    fail(ErrorCode::kInvalidFile, "\"{}\" is a safetensors file, but not a checkpoint of Azolla",
         path);
  }
  if (const std::string version = take_entry(checkpoint, kVersionKey); version != kVersion) {
    fail(ErrorCode::kInvalidFile,
         "the checkpoint \"{}\" has format version \"{}\", and this release reads version {}", path,
         version, kVersion);
  }
  const std::string checksum = take_entry(checkpoint, kChecksumKey);
  if (checksum != digest(checkpoint)) {
    fail(ErrorCode::kInvalidFile,
         "the checkpoint \"{}\" is damaged: its contents do not match its checksum", path);
  }
  return checkpoint;
}

void write_checkpoint(const std::string& path, Checkpoint checkpoint) {
  for (const char* key : {kFormatKey, kVersionKey, kChecksumKey}) checkpoint.metadata.erase(key);
  const std::string checksum = digest(checkpoint);
  checkpoint.metadata[kChecksumKey] = checksum;
  checkpoint.metadata[kFormatKey] = kFormat;
  checkpoint.metadata[kVersionKey] = kVersion;
  write_safetensors(path, checkpoint);
}

std::string digest(const Safetensors& contents) {
  const auto hexadecimal = [](uint64_t hash) { return formatted("{:016x}", hash); };
  std::string text;
  const auto add = [&](std::string_view field) { text.append(field).push_back('\0'); };
  for (const auto& [key, value] : contents.metadata) {
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : contents.tensors) {
    add(name);
    add(to_string(tensor.dtype()));
    add(joined(tensor.dims(), ","));
    add(hexadecimal(hash_bytes(tensor.data(), tensor.byte_size())));
    tensor.release_pages();
  }
  return hexadecimal(hash_text(text));
}

void write_progress(Progress progress, Checkpoint& checkpoint) {
  const UpdateSettings& settings = progress.settings;
  checkpoint.metadata["optimizer"] = settings.optimizer.name();
  checkpoint.metadata["schedule"] = settings.schedule.name();
  for_each_number(progress, [&](const char* key, auto number) {
    checkpoint.metadata[key] = numbers_to_text(Tensor::scalar(number))[0];
  });
}

Progress read_progress(const Checkpoint& checkpoint) {
  Progress progress;
  progress.settings.optimizer.kind = read_kind<autodiff::Optimizer>(checkpoint, "optimizer");
  progress.settings.schedule.kind = read_kind<autodiff::Schedule>(checkpoint, "schedule");
  for_each_number(progress, [&]<class T>(const char* key, T& number) {
    number = read_number(checkpoint, key, kDTypeOf<T>).template values<T>()[0];
  });
  progress.settings.check();
  const auto is_count = [](int64_t count) { return count >= 0 && count <= kMostSize; };
  if (!is_count(progress.steps) || !is_count(progress.accumulated)) {
    fail(ErrorCode::kInvalidFile, "the checkpoint cannot be at step {} and batch {}",
         progress.steps, progress.accumulated);
  }
  return progress;
}

const std::string& entry_of(const Checkpoint& checkpoint, std::string_view key) {
  const auto found = checkpoint.metadata.find(key);
  if (found == checkpoint.metadata.end()) {
    fail(ErrorCode::kInvalidFile, "the checkpoint has no entry \"{}\"", key);
  }
  return found->second;
}

}  // namespace azl::training
