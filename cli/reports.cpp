#include "reports.h"

namespace azolla::cli {

std::string text(const Json& value) {
  if (value.is_null()) return "?";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string joined(const Json& items, const std::string& separator) {
  std::string result;
  for (size_t i = 0; i < items.size(); ++i) result += (i > 0 ? separator : "") + text(items[i]);
  return result;
}

void print_section(const std::string& title, const Table& rows) {
  if (rows.empty()) return;
  print_line();
  print_line(title);
  print_table(rows);
}

std::string percent_text(double share) {
  return number_text("%.1f%%", 100 * share);
}

std::string error_text(const Json& error) {
  return error.is_null() ? "-" : number_text("%.3g", error);
}

std::string short_provider(const std::string& name) {
  return name.substr(0, name.rfind("ExecutionProvider"));
}

std::string declared_type(const Json& value) {
  const std::string type = text(value.value("dtype", value.value("type", Json())));
  return value.contains("shape") ? type + "[" + joined(value["shape"]) + "]" : type;
}

Table deviation_table(const Json& deviations) {
  Table rows = {{"max error", "largest value", "relative error", "cosine", "name"}};
  for (const Json& row : deviations) {
    std::string name = text(row["name"]);
    if (row.contains("mismatch")) name += ": " + text(row["mismatch"]);
    if (row["unequal"] > 0)
      name += ": " + text(row["unequal"]) + " of " + text(row["elements"]) + " elements differ";
    if (!row.value("agrees", true)) name += " (diverges)";
    const Json& cosine = row["cosine"];
    if (row["max_error"] == 0 && (row.contains("mismatch") || row["unequal"] > 0)) {
      rows.push_back({"-", "-", "-", "-", name});
    } else {
      rows.push_back({error_text(row["max_error"]), error_text(row["largest"]),
                      error_text(row["relative_error"]),
                      cosine.is_null() ? "-" : number_text("%.6f", cosine), name});
    }
  }
  return rows;
}

void print_written(const Json& files) {
  Table rows;
  for (const Json& file : files) rows.push_back({text(file["path"]), bytes_text(file["bytes"])});
  print_section("Wrote", rows);
}

void print_inputs(const Json& event) {
  if (!event.contains("inputs")) return;
  Table rows;
  for (const Json& input : event["inputs"])
    rows.push_back({text(input["name"]), text(input["description"])});
  print_line("Inputs");
  print_table(rows);
}

void print_progress(const Json& event) {
  if (event.contains("stage")) show_progress(text(event["stage"]), event["done"], event["total"]);
}

}  // namespace azolla::cli
