// azolla devices

#include "reports.h"

namespace azolla::cli {
namespace {

void print_devices(const Json& report) {
  const std::string extensions = joined(report["extensions"]);
  print_line("Azolla " + text(report["version"]));
  print_table({{"Processor", text(report["cpu"])},
               {"Instruction set", text(report["instruction_set"]) +
                                       (extensions.empty() ? "" : " with " + extensions)},
               {"Threads", text(report["threads"])},
               {"Memory", bytes_text(report["memory_bytes"])}});
  Table providers;
  for (const Json& provider : report["providers"]) {
    const bool available = provider["available"];
    providers.push_back({text(provider["name"]), available
                                                     ? "available: " + text(provider["description"])
                                                     : "unavailable: " + text(provider["reason"])});
  }
  print_section("Providers", providers);
}

}  // namespace

void declare_devices(CLI::App& app, Command& command) {
  const Subcommand devices(app, command, "devices",
                           "Show the processor, its instruction set and the providers",
                           print_devices);
}

}  // namespace azolla::cli
