// smooth: takes the noise out of a mesh or point cloud by attention over each point's neighbours.
#include <CLI/CLI.hpp>
#include <cmath>
#include <heed/thread_pool.hpp>
#include <iostream>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>

#include "errors.hpp"
#include "paths.hpp"
#include "picture.hpp"
#include "smoothing.hpp"

namespace smooth {
namespace {

using heed::examples::path_of;

struct Flags {
  std::string input;
  std::optional<std::string> clean, output, picture;
  double noise = 0;
  int steps = 2;
  unsigned seed = 0;
};

// Moments and distances lose their digits far from the origin, where scans often lie.
Surface read_around(const std::string& path, std::optional<Eigen::RowVector3d>& origin) {
  Surface surface = read_surface(path_of(path));
  if (surface.points.rows() < 4) throw std::invalid_argument(path + " has fewer than 4 distinct points");
  if (!origin) origin = surface.points.colwise().mean();
  surface.points.rowwise() -= *origin;
  return surface;
}

void run(const Flags& flags) {
  if (!(flags.noise >= 0 && flags.noise <= 100)) throw std::invalid_argument("--noise must lie between 0 and 100");
  for (const auto& written : {flags.output, flags.picture}) {
    for (const std::string& read : {flags.input, flags.clean.value_or("")}) {
      std::error_code not_there;
      if (written && std::filesystem::equivalent(path_of(read), path_of(*written), not_there)) {
        throw std::invalid_argument(*written + " would overwrite an input");
      }
    }
  }
  heed::ThreadPool pool;
  std::optional<Eigen::RowVector3d> origin;
  Surface surface = read_around(flags.input, origin);
  const Surface clean = flags.clean ? read_around(*flags.clean, origin) : surface;
  const Graph clean_graph = neighbours_of(clean);
  const Points clean_normals = normals_of(clean.points, clean_graph, &pool);
  const double spacing = spacing_of(clean.points, clean_graph);
  if (!(spacing > 0)) throw std::invalid_argument("no face joins two distinct points");

  std::mt19937 random(flags.seed);
  std::normal_distribution<double> normal;
  for (double& x : surface.points.reshaped()) x += flags.noise * spacing * normal(random);
  const Points noisy = surface.points;
  const Graph graph = neighbours_of(surface);
  for (int step = 0; step < flags.steps; ++step) surface.points = smoothed(surface.points, graph, &pool);

  const auto error_of = [&](const Points& points) { return distance_from(clean.points, clean_normals, points); };
  const double before = error_of(noisy), after = error_of(surface.points);
  if (flags.picture) {
    const auto panel = [&](const Points& points) { return Panel{points, normals_of(points, graph, &pool)}; };
    save_picture({panel(noisy), panel(surface.points)}, surface.triangles, 1.5 * spacing, path_of(*flags.picture));
  }
  surface.points.rowwise() += *origin;
  if (flags.output) write_obj(surface, path_of(*flags.output));
  std::cout.precision(3);
  std::cout << noisy.rows() << " points, " << surface.triangles.size() << " triangles, " << graph.nonZeros()
            << " pairs of neighbours, spacing " << spacing << "\nerror before: " << before / spacing
            << " spacings\nerror after:  " << after / spacing << " spacings\n";
}

}  // namespace
}  // namespace smooth

int main(int argc, char** argv) {
  smooth::Flags flags;
  CLI::App app("Smooths a mesh or point cloud by attention, and prints the error before and after.");
  app.add_option("file", flags.input, "OBJ, PLY, OFF, STL or XYZ")->required();
  app.add_option("--noise", flags.noise, "First add noise of this deviation to each coordinate, in spacings");
  app.add_option("--seed", flags.seed, "Of the noise");
  app.add_option("--clean", flags.clean, "Measure the error against this file, and not against the input");
  app.add_option("--steps", flags.steps, "Of smoothing (default 2)")->check(CLI::Range(0, 1000));
  app.add_option("--output", flags.output, "Write the result as OBJ");
  app.add_option("--picture", flags.picture, "Draw it before and after, as PNG");
  CLI11_PARSE(app, argc, argv);
  try {
    smooth::run(flags);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "smooth: " << heed::examples::cause_of(error) << '\n';
    return 1;
  }
}
