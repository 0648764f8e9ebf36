// What the subcommands share in printing a tool's JSON report for a person to read.
#pragma once

#include "subcommand.h"
#include "terminal.h"

namespace azolla::cli {

// A string without its quotes, and "?" for null.
std::string text(const Json& value);
std::string joined(const Json& items, const std::string& separator = ", ");

std::string percent_text(double share);
std::string error_text(const Json& error);

// "CPU" for "CPUExecutionProvider".
std::string short_provider(const std::string& name);

// "float32[batch, 3]"
std::string declared_type(const Json& value);

Table deviation_table(const Json& deviations);

// After an empty line. Prints nothing if there are no rows.
void print_section(const std::string& title, const Table& rows);

void print_written(const Json& files);

// For events with "inputs", and with "stage", "done" and "total".
void print_inputs(const Json& event);
void print_progress(const Json& event);

}  // namespace azolla::cli
