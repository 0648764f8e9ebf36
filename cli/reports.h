// Prints the tools' JSON reports for a person to read.
#pragma once

#include <nlohmann/json.hpp>

namespace azolla::cli {

using Json = nlohmann::ordered_json;

void print_devices(const Json& report);
void print_info(const Json& report);
void print_run(const Json& report);
void print_bench(const Json& report);
void print_test(const Json& report);

// These print the events that come while a tool works.
void print_bench_event(const Json& event);
void print_test_event(const Json& event);

}  // namespace azolla::cli
