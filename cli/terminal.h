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

// "1.5 GiB"
std::string bytes_text(uint64_t bytes);

// "12.3 ms"
std::string duration_text(double milliseconds);

}  // namespace azolla::cli
