// The "test" tool: checks models against the expected outputs beside them, in the folder layout of
// ONNX's backend tests.

#include <unordered_set>

#include "base/file.h"
#include "formats/onnx_reader.h"
#include "tools/elements.h"
#include "tools/request.h"

namespace azl::tools {
namespace {

constexpr std::string_view kModelFile = "model.onnx";

// `seen` holds real paths, so that links lead to no folder twice.
void find_cases(const std::string& folder, std::unordered_set<std::string>& seen,
                std::vector<std::string>& cases) {
  if (!seen.insert(real_path(folder)).second) return;
  if (path_exists(join_path(folder, kModelFile))) {
    cases.push_back(folder);
    return;
  }
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    if (is_folder(path)) find_cases(path, seen, cases);
  }
}

std::vector<std::string> requested_cases(const Json& request) {
  const auto folders = request.at("folders").get<std::vector<std::string>>();
  std::unordered_set<std::string> seen;
  std::vector<std::string> cases;
  for (const std::string& folder : folders) find_cases(folder, seen, cases);
  if (cases.empty()) {
    fail(ErrorCode::kInvalidArgument, "found no {} under {}", kModelFile, joined(folders, ", "));
  }
  return cases;
}

Tolerance overridden(Tolerance tolerance, const Json& fields) {
  return {fields.value("rtol", tolerance.relative), fields.value("atol", tolerance.absolute)};
}

Tolerance case_tolerance(const std::string& folder) {
  const std::string path = join_path(folder, "data.json");
  if (!path_exists(path)) return {};
  try {
    return overridden({}, Json::parse(MappedFile(path).text()));
  } catch (const Json::exception& error) {
    fail(ErrorCode::kInvalidFile, "{}: {}", path, error.what());
  }
}

// The files <stem>_K.pb, one for each of `infos`; those that are missing give nothing.
std::vector<std::optional<Datum>> read_values(const std::string& folder, std::string_view stem,
                                              std::span<const onnx::ValueInfo> infos) {
  const auto path = [&](size_t k) { return join_path(folder, formatted("{}_{}.pb", stem, k)); };
  if (path_exists(path(infos.size()))) {
    fail("there are more {} files than the model's {} {}s", stem, infos.size(), stem);
  }
  std::vector<std::optional<Datum>> values(infos.size());
  for (size_t k = 0; k < infos.size(); ++k) {
    if (path_exists(path(k))) values[k] = onnx::read_datum(path(k), infos[k].type);
  }
  return values;
}

void check_data_set(const Session& session, const std::string& folder, Tolerance tolerance) {
  std::vector<Datum> feeds;
  for (const auto& input : read_values(folder, "input", session.inputs())) {
    feeds.push_back(input.value_or(Datum()));
  }
  const auto expected = read_values(folder, "output", session.outputs());
  std::vector<Datum> results(expected.size());
  session.run(feeds, results);
  for (size_t k = 0; k < results.size(); ++k) {
    if (!expected[k]) fail("output_{}.pb is missing", k);
    if (const auto difference = first_difference(results[k], *expected[k], tolerance)) {
      fail("output \"{}\": {}", session.outputs()[k].name, *difference);
    }
  }
}

// Throws if the case fails.
void check_case(const std::string& folder, const SessionOptions& options, Tolerance tolerance) {
  const Session session(onnx::read_model(join_path(folder, kModelFile)), options);
  int data_sets = 0;
  for (const std::string& name : list_folder(folder)) {
    if (!name.starts_with("test_data_set_")) continue;
    try {
      check_data_set(session, join_path(folder, name), tolerance);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", name, error.what());
    }
    ++data_sets;
  }
  if (data_sets == 0) fail("there is no test_data_set_N folder");
}

}  // namespace

Json test_folders(const Json& request, Progress progress) {
  const SessionOptions options = requested_options(request);
  const Tolerance asked = overridden({}, request);
  if (asked.relative < 0 || asked.absolute < 0) {
    fail(ErrorCode::kInvalidArgument, "a tolerance cannot be negative");
  }
  Json results = Json::array();
  size_t passed = 0;
  for (const std::string& folder : requested_cases(request)) {
    Json result = {{"folder", folder}, {"passed", false}};
    try {
      check_case(folder, options, overridden(case_tolerance(folder), request));
      result["passed"] = true;
      ++passed;
    } catch (...) {
      result["error"] = current_error().what();
    }
    progress(result);
    results.push_back(std::move(result));
  }
  return {{"passed", passed}, {"failed", results.size() - passed}, {"cases", results}};
}

}  // namespace azl::tools
