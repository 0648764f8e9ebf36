// Writing to a terminal. Whatever is printed may hold a model's text, which must not steer it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace azolla::cli {

// With control characters, marks that reorder text and bytes that are not UTF-8 as escapes.
std::string printable(std::string_view text);

void print_line(std::string_view text = "");
void print_error(std::string_view text);

// Indented, with the columns aligned.
using Table = std::vector<std::vector<std::string>>;
void print_table(const Table& rows);

// On standard error: a bar that is redrawn on a terminal, and elsewhere a line for each quarter.
// It ends when `done` reaches `total`, or something else is printed.
void show_progress(std::string_view stage, uint64_t done, uint64_t total,
                   std::string_view note = "");

// As printf's, for one number: number_text("%.1f", 2.25).
std::string number_text(const char* pattern, double number);

// "1.5 GiB"
std::string bytes_text(uint64_t bytes);

// "12.3 ms"
std::string duration_text(double milliseconds);

}  // namespace azolla::cli
