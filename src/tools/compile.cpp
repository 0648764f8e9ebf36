// The "compile" tool: has the JIT provider compile a model's code ahead of time.

#include "base/file.h"
#include "tools/request.h"

namespace azl::tools {

Json compile_model(const Json& request, Progress /*progress*/) {
  const auto instruction_sets =
      request.value("instruction_sets", std::vector<std::string>{"native"});
  const std::string folder = request.value("output_folder", "");
  SessionOptions options = requested_options(request);
  options.providers = {{"JitExecutionProvider",
                        {{"compile_for", joined(instruction_sets, ",")}, {"code_folder", folder}}}};
  const Session session(requested_model(request), options);

  Json report = {{"instruction_sets", instruction_sets}};
  if (folder.empty()) return report;
  make_folders(folder);
  report["output_folder"] = folder;
  report["files"] = list_folder(folder).size();
  return report;
}

}  // namespace azl::tools
