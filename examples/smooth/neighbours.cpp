#include "neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nanoflann.hpp>
#include <vector>

namespace smooth {
namespace {

using Eigen::Index;
using Edges = std::vector<Eigen::Triplet<double, Index>>;

constexpr Index kCloudNeighbours = 18;  // about as many as two rings of a mesh
// No path of two edges leads through a point with more, such as the centre of a fan: it would join all their ends.
constexpr Index kMostEdges = 32;

Graph graph_of(Index rows, Index columns, const Edges& edges) {
  Graph graph(rows, columns);
  graph.setFromTriplets(edges.begin(), edges.end());
  return graph;
}

}  // namespace

Graph nearest(const Points& queries, const Points& points, Index count) {
  count = std::min(count, points.rows());
  const nanoflann::KDTreeEigenMatrixAdaptor<Points, 3> tree(3, points);
  Eigen::VectorX<Index> rows = Eigen::VectorX<Index>::Zero(count);
  Eigen::VectorXd distances(count);
  Edges edges;
  for (Index i = 0; i < queries.rows(); ++i) {
    tree.query(&queries(i, 0), static_cast<std::size_t>(count), rows.data(), distances.data());
    for (const Index j : rows) edges.emplace_back(i, j, 1);
  }
  return graph_of(queries.rows(), points.rows(), edges);
}

Graph neighbours_of(const Surface& surface) {
  const Index n = surface.points.rows();
  if (surface.triangles.empty()) return nearest(surface.points, surface.points, kCloudNeighbours);
  Edges edges;
  for (Index i = 0; i < n; ++i) edges.emplace_back(i, i, 1);
  for (const auto& triangle : surface.triangles) {
    for (const int from : triangle) {
      for (const int to : triangle) edges.emplace_back(from, to, 1);
    }
  }
  const Graph ring = graph_of(n, n, edges);
  Graph onward = ring;
  onward.prune([&](Index from, Index to, double) { return from == to || ring.row(from).nonZeros() <= kMostEdges; });
  return ring + Graph(ring * onward);
}

double spacing_of(const Points& points, const Graph& graph) {
  double sum = 0, count = 0;
  for (Index i = 0; i < graph.rows(); ++i) {
    double least = std::numeric_limits<double>::infinity();
    for (Graph::InnerIterator j(graph, i); j; ++j) {
      if (j.col() != i) least = std::min(least, (points.row(i) - points.row(j.col())).norm());
    }
    sum += std::isfinite(least) ? least : 0;
    count += std::isfinite(least) ? 1 : 0;
  }
  return sum / count;
}

}  // namespace smooth
