// Turns the command line into a request for one of the library's tools.
#pragma once

#include <variant>

#include "subcommand.h"

namespace azolla::cli {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

// Gives an exit code instead after printing the help, the version or a mistake.
std::variant<Command, int> parse_arguments(int count, const char* const* arguments);

}  // namespace azolla::cli
