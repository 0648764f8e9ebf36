#include "import/support.h"

#include <set>
#include <unordered_map>

#include "import/library.h"

namespace azl::import {
namespace {

// Visits every node that the model can reach, and each function once. It also measures the model
// as if its functions were expanded, so that an endless or enormous one is refused before it is.
class Survey {
 public:
  explicit Survey(const Library& library) : library_(&library) {
    visit(library.model().graph.nodes, nullptr, 0);
  }

  std::vector<std::string> problems() const { return {problems_.begin(), problems_.end()}; }

 private:
  static constexpr int64_t kInProgress = -1;

  int64_t visit(const std::vector<onnx::Node>& nodes, const onnx::Function* caller, int depth) {
    if (depth > kMostNesting) {
      fail(ErrorCode::kUnsupported, "functions and subgraphs nest more than {} deep", kMostNesting);
    }
    int64_t size = 0;
    for (const onnx::Node& node : nodes) {
      const Resolution resolution = library_->resolve(node, caller);
      if (!resolution.problem.empty()) problems_.insert(resolution.problem);
      size += 1 + (resolution.function != nullptr ? visit(*resolution.function, depth + 1) : 0);
      for (const onnx::Attribute& attribute : node.attributes) {
        if (attribute.graph) size += visit(attribute.graph->nodes, caller, depth + 1);
      }
      if (size > kMostNodes) {
        fail(ErrorCode::kUnsupported, "the model expands to more than {} nodes", kMostNodes);
      }
    }
    return size;
  }

  int64_t visit(const onnx::Function& function, int depth) {
    if (sizes_.emplace(&function, kInProgress).second) {
      const int64_t size = visit(function.nodes, &function, depth);
      sizes_[&function] = size;
    }
    if (sizes_[&function] == kInProgress) fail("the function \"{}\" calls itself", function.name);
    return sizes_[&function];
  }

  const Library* library_;
  std::set<std::string> problems_;
  std::unordered_map<const onnx::Function*, int64_t> sizes_;
};

}  // namespace

std::vector<std::string> unsupported_operators(const onnx::Model& model) {
  return unsupported_operators(Library(model));
}

std::vector<std::string> unsupported_operators(const Library& library) {
  return Survey(library).problems();
}

}  // namespace azl::import
