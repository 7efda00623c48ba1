// Bilateral smoothing, in which every step is attention over each point's neighbours.
#pragma once

#include <heed/executor.hpp>

#include "neighbours.hpp"

namespace smooth {

// Of unit length and either sign.
Points normals_of(const Points& points, const Graph& graph, const heed::Executor& executor);

// Moves each point to the tangent planes of the neighbours that face the same way.
Points smoothed(const Points& points, const Graph& graph, const heed::Executor& executor);

// The RMS distance of the points from the tangent planes of their nearest clean ones.
double distance_from(const Points& clean, const Points& clean_normals, const Points& points);

}  // namespace smooth
