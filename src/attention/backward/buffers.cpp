#include "attention/backward/buffers.hpp"

#include "base/parallel_for.hpp"

namespace heed::detail {

Tensor take_rows(Scratch& scratch, const Tensor& like, Type type, Index width) {
  const Index* shape = like.shape;
  const Index bytes = shape[0] * shape[1] * shape[2] * width * bytes_of(type);
  return dense_tensor(type, scratch.take<std::byte>(bytes), {shape[0], shape[1], shape[2], width});
}

Outputs take_state(Scratch& scratch, const Tensor& d_output) {
  const auto take = [&](Type type, Index width) { return take_rows(scratch, d_output, type, width); };
  return {take(d_output.type, d_output.shape[3]), take(Type::float64, 1), take(Type::float64, 1)};
}

void fill_zero_in_parallel(const Tensor& tensor, const Executor& executor, Index workers) {
  if (element_count(tensor) == 0) return;
  const Index chunks = element_count(tensor) > Index{1} << 15 ? workers : 1;
  parallel_for(executor, workers, chunks, [&](Index chunk, Index /*worker*/) {
    const Range rows = Range{0, tensor.shape[2]}.piece(chunk, divide_up(tensor.shape[2], chunks));
    if (rows.empty()) return;
    Tensor part = tensor;
    part.data = matrix_of(tensor).at(rows.begin, 0);
    part.shape[2] = rows.size();
    fill_zero(part);
  });
}

void start_sink_terms(const GradientTensors& gradients) {
  const auto* const shares = static_cast<const double*>(gradients.shares.data);
  for (Index i = 0; i < element_count(gradients.sink_terms); ++i) {
    static_cast<double*>(gradients.sink_terms.data)[i] = shares != nullptr ? shares[2 * i] * shares[2 * i + 1] : 0;
  }
}

void add_up_sink_terms(const Tensor& terms, const Tensor& sinks) {
  for (Index head = 0; head < terms.shape[1]; ++head) {
    long double sum = 0;
    for (Index batch = 0; batch < terms.shape[0]; ++batch) {
      for (Index i = 0; i < terms.shape[2]; ++i) sum += read(matrix_of(terms, batch, head), i, 0);
    }
    write(matrix_of(sinks, 0, head), 0, 0, sum);
  }
}

}  // namespace heed::detail
