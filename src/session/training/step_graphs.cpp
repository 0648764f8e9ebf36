#include "session/training/step_graphs.h"

#include <algorithm>

#include "import/model.h"
#include "ops/elementwise.h"
#include "ops/gradient.h"
#include "ops/movement.h"

namespace azl::training {
namespace {

using autodiff::Loss;
using import::LayerMode;

// The inputs of a graph, and what the model makes of them.
struct Forward {
  Value target;
  Value scale;
  Values statistics;
  Values updated_statistics;
  Values trainable;
  Values results;
};

import::Signature signature_of(const TrainableModel& model) {
  std::vector<import::Parameter> parameters = import::declared_parameters(model.inputs);
  if (model.needs_exact_shapes) {
    for (import::Parameter& parameter : parameters) {
      parameter.detail = import::Parameter::Detail::kShape;
    }
  }
  return import::Signature(std::move(parameters));
}

bool has_open_sizes(const TrainableModel& model) {
  return std::ranges::any_of(import::declared_parameters(model.inputs), [](const auto& input) {
    return input.type.is_opaque() || !is_static(input.type.shape);
  });
}

// Exact shapes would let the importer replace the node by plain ones.
bool waits_for_sizes(const Node* node) {
  return node->as<Deferred>() != nullptr ||
         (node->as<If>() != nullptr && symbolic_value(node->input(0)).has_value());
}

class StepSource final : public GraphSource {
 public:
  StepSource(const TrainableModel& model, import::Environment environment, StepKind kind,
             std::vector<std::string> outputs)
      : model_(&model),
        environment_(std::move(environment)),
        signature_(signature_of(model)),
        kind_(kind),
        wanted_(std::move(outputs)) {
    if (kind != StepKind::kPrediction) wanted_.push_back(model.loss_operand);
  }

  std::string key(std::span<const Datum> inputs) const override {
    std::string key = signature_.key(data_of(inputs));
    if (target_type(inputs).dtype != target_type({}).dtype) key += 'p';
    return key;
  }

  Graph build(std::span<const Datum> inputs, bool speculate) const override {
    Graph graph({environment_.evaluator, speculate});
    const Forward forward = import_forward(graph, inputs);
    graph.finish(kind_ == StepKind::kPrediction ? forward.results : step_outputs(forward));
    return graph;
  }

  Forward import_forward(Graph& graph, std::span<const Datum> inputs) const {
    import::ImportProgress progress;
    import::Scope scope(graph, environment_, progress);
    const Values data = signature_.add_inputs(graph, data_of(inputs));
    for (size_t i = 0; i < data.size(); ++i) scope.define(model_->inputs[i].name, data[i]);

    Forward forward;
    forward.target = graph.add_input(target_type(inputs));
    const Value key = graph.add_input({DType::kUint32, {2}});
    forward.scale = graph.add_input({model_->kept_dtype(), {}});
    forward.statistics = add_weights(graph, model_->statistics);
    forward.trainable = add_weights(graph, model_->trainable);
    define_weights(scope, model_->statistics, forward.statistics);
    define_weights(scope, model_->trainable, forward.trainable);

    const bool trains = kind_ == StepKind::kTraining;
    import::TrainingMode mode(key, trains ? model_->dropout : LayerMode::kInference,
                              trains ? model_->batch_norm : LayerMode::kInference);
    for (const Value statistic : forward.statistics) mode.add_statistic(statistic);
    progress.training = &mode;
    forward.results = scope.import_graph(model_->forward, import::names_of(wanted_));
    for (const Value statistic : forward.statistics) {
      forward.updated_statistics.push_back(mode.updated_statistic(statistic));
    }
    return forward;
  }

 private:
  std::span<const Datum> data_of(std::span<const Datum> inputs) const {
    return inputs.empty() ? inputs : inputs.first(model_->inputs.size());
  }

  // Cross-entropy expects labels, and has a variant for probabilities.
  Type target_type(std::span<const Datum> inputs) const {
    const DType floats = model_->kept_dtype();
    if (kind_ == StepKind::kPrediction || model_->loss == Loss::kOutput) return {floats, {0}};
    const Shape shape = {Dim::symbol("target", 1)};
    if (!inputs.empty()) return {inputs[model_->inputs.size()].tensor().dtype(), shape};
    return {model_->loss == Loss::kCrossEntropy ? DType::kInt64 : floats, shape};
  }

  Values add_weights(Graph& graph, const std::vector<Weight>& weights) const {
    const DType dtype = model_->kept_dtype();
    Values inputs;
    for (const Weight& weight : weights) {
      inputs.push_back(graph.add_input({dtype, to_shape(weight.dims)}));
    }
    return inputs;
  }

  static void define_weights(import::Scope& scope, const std::vector<Weight>& weights,
                             const Values& inputs) {
    for (size_t i = 0; i < weights.size(); ++i) {
      scope.define(weights[i].name, cast(inputs[i], weights[i].dtype));
    }
  }

  void check_prediction(Value prediction) const {
    const std::string& name = model_->loss_operand;
    if (prediction.type().is_opaque()) {
      fail(ErrorCode::kUnsupported,
           "cannot train on \"{}\": {} gives no tensor, or one whose rank depends on data", name,
           origin_text(prediction.node().origin()));
    }
    if (!is_float(prediction.dtype())) {
      fail(ErrorCode::kInvalidArgument, "\"{}\" is {}, but a loss needs floats", name, prediction);
    }
  }

  Value shaped_target(Value flat, Value prediction) const {
    const Shape shape = autodiff::target_shape(prediction, flat.dtype(), model_->class_axis);
    const bool is_labels = !is_float(flat.dtype());
    std::string_view problem = "the target has {} elements, but for {} it must have the shape {}";
    if (!is_labels && model_->loss == Loss::kCrossEntropy) {
      problem =
          "the target has {} floats, but for {} it must be probabilities of the shape {}, or "
          "labels that are integers";
    }
    flat.graph().require_equal(flat.dim(0), product(shape), problem, flat.dim(0), prediction,
                               shape);
    return reshape(flat, shape);
  }

  Values step_outputs(const Forward& forward) const {
    const Value prediction = forward.results.back();
    check_prediction(prediction);
    Graph& graph = prediction.graph();
    graph.set_origin(
        {std::make_shared<const OnnxSource>(OnnxSource{"Loss", model_->loss_operand})});
    const bool has_target = model_->loss != Loss::kOutput;
    const Value target = has_target ? shaped_target(forward.target, prediction) : Value();
    const Value loss = autodiff::mean_loss(model_->loss, prediction, target, model_->class_axis);

    Values outputs = {loss, dim_tensor(graph, has_target ? target.shape() : Shape{0})};
    const auto append = [&](ValueSpan values) {
      outputs.insert(outputs.end(), values.begin(), values.end());
    };
    append(ValueSpan(forward.results).first(forward.results.size() - 1));
    if (kind_ == StepKind::kEvaluation) return outputs;
    append(forward.updated_statistics);
    append(gradients_of(loss * cast(forward.scale, loss.dtype()), forward.trainable));
    return outputs;
  }

  const TrainableModel* model_;
  import::Environment environment_;
  import::Signature signature_;
  StepKind kind_;
  std::vector<std::string> wanted_;  // The operand of the loss, if there is one, comes last.
};

void survey_graph(TrainableModel& model, const import::Environment& environment, bool speculate) {
  Graph graph({environment.evaluator, speculate});
  const StepSource source(model, environment, StepKind::kTraining, {});
  const Forward forward = source.import_forward(graph, {});
  if (has_open_sizes(model) && std::ranges::any_of(graph.nodes(), waits_for_sizes)) {
    model.needs_exact_shapes = true;
    return;
  }
  std::vector<Weight> changing;
  for (size_t i = 0; i < model.statistics.size(); ++i) {
    if (forward.updated_statistics[i] == forward.statistics[i]) continue;
    changing.push_back(model.statistics[i]);
  }
  model.statistics = std::move(changing);
}

}  // namespace

std::shared_ptr<const GraphSource> step_source(const TrainableModel& model,
                                               const import::Environment& environment,
                                               StepKind kind, std::vector<std::string> outputs) {
  return std::make_shared<StepSource>(model, environment, kind, std::move(outputs));
}

void survey(TrainableModel& model, const import::Environment& environment) {
  try {
    survey_graph(model, environment, /*speculate=*/true);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidModel) throw;
    survey_graph(model, environment, /*speculate=*/false);
  }
}

}  // namespace azl::training
