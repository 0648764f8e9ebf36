// Each file in findings/ is an input that has shown a fault.
#include <gtest/gtest.h>

#include "base/file.h"
#include "exercise.h"

namespace azl::fuzz {
namespace {

class Finding : public testing::TestWithParam<std::string> {};

TEST_P(Finding, RunsOrIsRefused) {
  exercise(MappedFile(join_path(FINDINGS_FOLDER, GetParam())).text());
}

INSTANTIATE_TEST_SUITE_P(Fuzzer, Finding, testing::ValuesIn(list_folder(FINDINGS_FOLDER)),
                         [](const auto& file) {
                           return file.param.substr(0, file.param.find('.'));
                         });

}  // namespace
}  // namespace azl::fuzz
