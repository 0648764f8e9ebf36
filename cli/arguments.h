// Turns the command line into a request for one of the library's tools.
#pragma once

#include <string>
#include <variant>

#include "reports.h"

namespace azolla::cli {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

struct Command {
  std::string tool;
  Json request = Json::object();
  bool json = false;
  void (*print_report)(const Json&) = nullptr;
  void (*print_event)(const Json&) = nullptr;
};

// Gives an exit code instead after printing the help, the version or a mistake.
std::variant<Command, int> parse_arguments(int count, const char* const* arguments);

}  // namespace azolla::cli
