#include "smoothing.hpp"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <heed/attention.hpp>

namespace smooth {
namespace {

using Eigen::Index;
using Features = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr double kSharpness = 6;  // a neighbour at a right angle weighs e^-6 as much as one that is level

// Each row x becomes the nine numbers of x·xᵀ.
Features outer_products(const Points& x) {
  Features products(x.rows(), 9);
  for (Index c = 0; c < 3; ++c) products.middleCols(3 * c, 3) = x.array().colwise() * x.col(c).array();
  return products;
}

// The edge bias makes a Gaussian of the distance, as wide as the neighbourhood.
heed::Options over(const Graph& graph, const Points& points, double scale, const heed::Executor& executor) {
  Eigen::VectorXd bias(graph.nonZeros());
  for (Index i = 0, edge = 0; i < graph.rows(); ++i) {
    const Index first = edge;
    for (Graph::InnerIterator j(graph, i); j; ++j) bias(edge++) = -(points.row(i) - points.row(j.col())).squaredNorm();
    auto row = bias.segment(first, edge - first);
    if (row.size() > 1) row /= -row.mean();
  }
  return {.scale = scale, .executor = executor, .neighbours = graph, .edge_bias = std::move(bias)};
}

}  // namespace

// Attention with a scale of 0 gives each neighbourhood's moments. Its normal is the direction of least variance.
Points normals_of(const Points& points, const Graph& graph, const heed::Executor& executor) {
  Features values(points.rows(), 12);
  values << points, outer_products(points);
  const Features moments =
      heed::attention(values.leftCols(1), values.leftCols(1), values, over(graph, points, 0, executor));
  Points normals(points.rows(), 3);
  for (Index i = 0; i < points.rows(); ++i) {
    const Eigen::RowVector3d mean = moments.row(i).head<3>();
    const Eigen::Matrix3d covariance = Eigen::Map<const Eigen::Matrix3d>(&moments(i, 3)) - mean.transpose() * mean;
    normals.row(i) = Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>().computeDirect(covariance).eigenvectors().col(0);
  }
  return normals;
}

// With queries and keys n·nᵀ, a score is the squared cosine between two normals, whatever their signs. A neighbour's
// value is its plane: n·nᵀ, n·nᵀ·p and p. On a curved surface the neighbours' planes lie outside it, and their mean
// point as far inside, so a point goes halfway to each.
Points smoothed(const Points& points, const Graph& graph, const heed::Executor& executor) {
  const Points normals = normals_of(points, graph, executor);
  Features planes(points.rows(), 15);
  planes << outer_products(normals), normals.array().colwise() * normals.cwiseProduct(points).rowwise().sum().array(),
      points;
  const Features means =
      heed::attention(planes.leftCols(9), planes.leftCols(9), planes, over(graph, points, kSharpness, executor));
  Points moved = points;
  for (Index i = 0; i < points.rows(); ++i) {
    const Eigen::RowVector3d x = points.row(i), n = normals.row(i);
    const Eigen::RowVector3d to_planes =
        means.row(i).segment<3>(9) - x * Eigen::Map<const Eigen::Matrix3d>(&means(i, 0));
    moved.row(i) += (to_planes + n * n.dot(means.row(i).tail<3>() - x)) / 2;
  }
  return moved;
}

double distance_from(const Points& clean, const Points& clean_normals, const Points& points) {
  Features planes(clean.rows(), 4);
  planes << clean_normals, clean_normals.cwiseProduct(clean).rowwise().sum();
  const Features own = nearest(points, clean, 1) * planes;
  const Eigen::VectorXd distances = own.leftCols(3).cwiseProduct(points).rowwise().sum() - own.col(3);
  return distances.norm() / std::sqrt(static_cast<double>(points.rows()));
}

}  // namespace smooth
