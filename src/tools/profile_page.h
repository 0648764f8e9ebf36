// A profile as one HTML page that needs no other file: a timeline, a roofline plot and a table.
#pragma once

#include <string>
#include <string_view>

namespace azl::tools {

// `data` is JSON with the tool's "report" and a "timeline". Whatever text it holds stays text.
std::string profile_page(std::string_view data);

}  // namespace azl::tools
