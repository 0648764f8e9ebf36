// What the subcommands share in printing a tool's JSON report for a person to read.
#pragma once

#include "subcommand.h"
#include "terminal.h"

namespace azolla::cli {

// A string without its quotes, and "?" for null.
std::string text(const Json& value);
std::string joined(const Json& items, const std::string& separator = ", ");

// After an empty line. Prints nothing if there are no rows.
void print_section(const std::string& title, const Table& rows);

void print_inputs(const Json& inputs);

// For events with "stage", "done" and "total".
void print_progress(const Json& event);

}  // namespace azolla::cli
