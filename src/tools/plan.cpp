#include "tools/plan.h"

#include <unordered_set>

#include "ir/basic_ops.h"
#include "ir/printer.h"
#include "ir/remarks.h"
#include "passes/rewrite.h"
#include "runtime/partition.h"
#include "session/loaded_model.h"
#include "session/plugins.h"

namespace azl::tools {
namespace {

class PlanDescription {
 public:
  explicit PlanDescription(const Pipeline& pipeline) : pipeline_(&pipeline) {}

  void add_imported(Graph graph, int depth) {
    GraphOptions options = graph.options();
    options.remarks = remarks_;
    graph.set_options(std::move(options));
    add_lowered(pipeline_->lower(graph), depth, "");
  }

  const Json& steps() const { return steps_; }

  // Passes run more than once over a node, so a remark may have been repeated.
  Json remarks() const {
    Json rows = Json::array();
    std::unordered_set<std::string> seen;
    for (const auto& [origin, text] : remarks_->all) {
      if (!seen.insert(origin_text(origin) + text).second) continue;
      rows.push_back({{"nodes", describe_origin(origin)}, {"text", text}});
    }
    return rows;
  }

 private:
  // `owner` is the provider of the whole graph, if that is one of its parts.
  void add_lowered(const Graph& graph, int depth, std::string_view owner) {
    for (const Node* node : graph.nodes()) {
      if (node->is_constant()) continue;
      const std::string_view provider = owner.empty() ? pipeline_->provider_of(*node) : owner;
      steps_.push_back({{"operator", node->op().name()},
                        {"text", node_text(*node)},
                        {"provider", runs_as_kernel(*node) ? Json(provider) : Json()},
                        {"depth", depth},
                        {"nodes", describe_origin(node->origin())}});
      // Any other provider runs a loop, body and all, as one kernel.
      const bool is_one_kernel = node->as<Loop>() != nullptr && provider != kCpuProviderName;
      if (!is_one_kernel) add_inner_graphs(*node, depth + 1);
    }
    steps_.push_back({{"operator", "return"},
                      {"text", return_text(graph)},
                      {"provider", nullptr},
                      {"depth", depth},
                      {"nodes", Json::array()}});
  }

  void add_inner_graphs(const Node& node, int depth) {
    const auto add_body = [&](const Graph& body) {
      add_imported(rewrite(body, [](const Node&) { return Values(); }), depth);
    };
    if (const auto* call = node.as<Call>()) {
      add_lowered(*call->lowered, depth, call->provider->name());
    } else if (const auto* choice = node.as<If>()) {
      add_body(*choice->then_branch);
      add_body(*choice->else_branch);
    } else if (const auto* loop = node.as<Loop>()) {
      add_body(*loop->body);
    } else if (node.as<Deferred>() != nullptr) {
      remarks_->all.push_back({node.origin(),
                               "it and the nodes that depend on it are compiled on first use: only "
                               "a run can tell a rank, a list of axes or the branch to take"});
    }
  }

  const Pipeline* pipeline_;
  std::shared_ptr<Remarks> remarks_ = std::make_shared<Remarks>();
  Json steps_ = Json::array();
};

}  // namespace

void describe_plan(const Session& session, Json& report) {
  PlanDescription plan(session.loaded().pipeline);
  plan.add_imported(session.loaded().usual_graph(), 0);
  report["plan"] = session.plan();
  report["steps"] = plan.steps();
  report["remarks"] = plan.remarks();
}

Json describe_origin(const Origin& origin) {
  Json nodes = Json::array();
  for (const auto& source : origin) {
    nodes.push_back({{"name", source->name}, {"op_type", source->op_type}});
  }
  return nodes;
}

}  // namespace azl::tools
