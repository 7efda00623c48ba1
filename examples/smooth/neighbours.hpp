// Which points lie near each other. Time and memory are about linear in the size of the surface.
#pragma once

#include <Eigen/SparseCore>

#include "surface.hpp"

namespace smooth {

using Graph = Eigen::SparseMatrix<double, Eigen::RowMajor>;

// For each query, the rows of the `count` nearest points, or of all if there are fewer.
Graph nearest(const Points& queries, const Points& points, Eigen::Index count);

// Within two edges on a mesh, and the nearest points in a cloud. Each point is its own neighbour.
Graph neighbours_of(const Surface& surface);

// The mean distance from a point to its nearest neighbour.
double spacing_of(const Points& points, const Graph& graph);

}  // namespace smooth
