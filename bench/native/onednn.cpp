// oneDNN's fused attention: the graph API's scaled dot-product pattern.
#include <cmath>
#include <map>
#include <memory>
#include <oneapi/dnnl/dnnl_graph.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "call.hpp"
#include "job.hpp"

namespace bench {
namespace {

namespace graph = dnnl::graph;
using graph::logical_tensor;
using Kind = graph::op::kind;
using Attribute = graph::op::attr;
using Dims = logical_tensor::dims;

class FusedAttention {
 public:
  explicit FusedAttention(const Call& call) : scale_(1 / std::sqrt(static_cast<float>(call.queries.features()))) {
    const Dims scores_shape{1, call.queries.heads(), call.queries.tokens(), call.keys.tokens()};
    const auto add = [&](Kind kind, const std::vector<logical_tensor>& inputs) {
      return add_operation(kind, inputs, describe(scores_shape));
    };

    logical_tensor scores = add(Kind::MatMul, {bind(call.queries), bind(call.keys)});
    operations_.back().set_attr(Attribute::transpose_b, true);
    scores = add(Kind::Multiply, {scores, bind(&scale_, {1})});
    if (call.bias) scores = add(Kind::Add, {scores, bind(call.bias)});
    const logical_tensor weights = add(Kind::SoftMax, {scores});
    operations_.back().set_attr<std::int64_t>(Attribute::axis, -1);
    add_operation(Kind::MatMul, {weights, bind(call.values)}, bind(call.output));
    compile();
  }

  void run() {
    compiled_.execute(stream_, inputs_, outputs_);
    stream_.wait();
  }

 private:
  logical_tensor describe(const Dims& dims) {
    return {next_id_++, logical_tensor::data_type::f32, dims, logical_tensor::layout_type::strided};
  }

  logical_tensor bind(void* data, const Dims& dims) {
    logical_tensor description = describe(dims);
    bound_.emplace(description.get_id(), graph::tensor(description, engine_, data));
    return description;
  }

  logical_tensor bind(const Tensor& tensor) { return bind(tensor.data, {tensor.shape.begin(), tensor.shape.end()}); }

  logical_tensor add_operation(Kind kind, const std::vector<logical_tensor>& inputs, logical_tensor output) {
    operations_.emplace_back(next_id_++, kind, inputs, std::vector{output});
    return output;
  }

  void compile() {
    graph::graph pattern(engine_.get_kind());
    for (const graph::op& operation : operations_) pattern.add_op(operation);
    pattern.finalize();
    const std::vector<graph::partition> partitions = pattern.get_partitions();
    if (partitions.size() != 1 || !partitions[0].is_supported()) throw std::runtime_error("oneDNN did not fuse");
    const graph::partition& fused = partitions[0];
    compiled_ = fused.compile(fused.get_input_ports(), fused.get_output_ports(), engine_);
    for (const logical_tensor& port : fused.get_input_ports()) inputs_.push_back(bound_.at(port.get_id()));
    for (const logical_tensor& port : fused.get_output_ports()) outputs_.push_back(bound_.at(port.get_id()));
  }

  float scale_;
  std::size_t next_id_ = 0;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<graph::op> operations_;
  std::map<std::size_t, graph::tensor> bound_;
  graph::compiled_partition compiled_;
  std::vector<graph::tensor> inputs_, outputs_;
};

}  // namespace

// Dense row-major float heads of one batch entry, and a bias. Fails unless the whole graph becomes one partition.
BENCH_EXPORT Job* prepare_views(const Call* call) {
  return guarded([&] { return new Job{[attention = std::make_shared<FusedAttention>(*call)] { attention->run(); }}; });
}

BENCH_EXPORT const char* version() {
  static const std::string text = std::to_string(dnnl_version()->major) + "." + std::to_string(dnnl_version()->minor) +
                                  "." + std::to_string(dnnl_version()->patch);
  return text.c_str();
}

}  // namespace bench
