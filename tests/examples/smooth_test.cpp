// Runs the program as a user does, on a roof: two planes that meet in a ridge.
#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "scratch.hpp"
#include "shell.hpp"

namespace {

constexpr int kRoofSide = 24;

std::string roof_points(const std::string& before, const std::string& after) {
  std::string text;
  for (int i = 0; i < kRoofSide * kRoofSide; ++i) {
    const int x = i % kRoofSide, y = i / kRoofSide;
    text += before + std::to_string(x) + " " + std::to_string(y) + " " + std::to_string(std::abs(x - 12) / 2.0) + after;
  }
  return text;
}

std::string roof_faces(const std::string& before, int first, const std::string& after) {
  std::string text;
  for (int i = 0; i < kRoofSide * (kRoofSide - 1); ++i) {
    if (i % kRoofSide == kRoofSide - 1) continue;
    text += before;
    for (const int corner : {i, i + 1, i + kRoofSide + 1, i + kRoofSide}) text += " " + std::to_string(first + corner);
    text += after;
  }
  return text;
}

struct Smooth {
  Scratch scratch;

  // What it prints, on standard output or standard error.
  std::string run(const std::string& name, const std::string& text, const std::string& flags = "", int status = 0) {
    scratch.write(name, text);
    const int result = run_in(scratch / ".", SMOOTH_PROGRAM, name + " " + flags + " >out 2>&1");
    REQUIRE_MESSAGE(result == status, scratch.read("out"));
    return scratch.read("out");
  }

  static double error(const std::string& report, const std::string& when) {
    return std::stod(report.substr(report.find(when) + when.size()));
  }
};

TEST_CASE_FIXTURE(Smooth, "smooth: takes most of the noise out of a mesh and of a point cloud") {
  const std::string mesh =
      run("roof.obj", roof_points("v ", "\n") + roof_faces("f", 1, "\n"), "--noise 0.3 --output out.obj");
  const std::string cloud = run("roof.xyz", roof_points("", "\n"), "--noise 0.3 --picture roof.png");
  CHECK(contains(mesh, "576 points, 1058 triangles"));
  CHECK(contains(cloud, "576 points, 0 triangles"));
  for (const std::string& report : {mesh, cloud}) {
    CHECK(std::abs(error(report, "before:") - 0.3) < 0.03);
    CHECK(error(report, "after:") < 0.15);
  }
  CHECK(scratch.read("roof.png").substr(1, 3) == "PNG");
  const std::string again = run("again.obj", scratch.read("out.obj"), "--clean roof.obj");
  CHECK(std::abs(error(again, "before:") - error(mesh, "after:")) < 0.002);
}

TEST_CASE_FIXTURE(Smooth, "smooth: adds no noise unless it is asked to") {
  run("roof.xyz", roof_points("", "\n"), "--steps 0 --output out.obj");
  CHECK(error(run("again.obj", scratch.read("out.obj"), "--clean roof.xyz"), "before:") < 1e-9);
}

TEST_CASE_FIXTURE(Smooth, "smooth: the centre of a fan does not make all of its rim neighbours") {
  constexpr int kRim = 5000;
  std::string fan = "v 0 0 0\n";
  for (int i = 0; i < kRim; ++i) {
    const double angle = 6.283185307 * i / kRim;
    fan += "v " + std::to_string(std::cos(angle)) + " " + std::to_string(std::sin(angle)) + " 0\n";
  }
  for (int i = 0; i < kRim; ++i)
    fan += "f 1 " + std::to_string(2 + i) + " " + std::to_string(2 + (i + 1) % kRim) + "\n";
  // The centre has all points, and each other one has the centre and five of the rim.
  CHECK(contains(run("fan.obj", fan), std::to_string(kRim + 1 + 6 * kRim) + " pairs of neighbours"));
}

TEST_CASE_FIXTURE(Smooth, "smooth: files as people save them give the same result") {
  const std::string bom = "\xEF\xBB\xBF", noted = " # a note\r\n\r\n";
  CHECK(run("b.XYZ", bom + "# x y z\r\n" + roof_points("  ", noted)) == run("a.xyz", roof_points("", "\n")));
  CHECK(run("b.off",
            bom + "OFF\r\n# made by hand\r\n576 529 0\r\n" + roof_points("", noted) + roof_faces("4", 0, noted)) ==
        run("a.off", "OFF\n576 529 0\n" + roof_points("", "\n") + roof_faces("4", 0, "\n")));
}

TEST_CASE_FIXTURE(Smooth, "smooth: a point cloud may come in the formats of meshes") {
  const std::string points = roof_points("", "\n"), wanted = run("a.xyz", points);
  const std::string columns = "property float x\nproperty float y\nproperty float z\n";
  CHECK(run("a.ply", "ply\nformat ascii 1.0\nelement vertex 576\n" + columns + "end_header\n" + points) == wanted);
  CHECK(run("a.obj", roof_points("v ", "\n")) == wanted);
  CHECK(run("a.off", "OFF\n576 0 0\n" + points) == wanted);
}

TEST_CASE_FIXTURE(Smooth, "smooth: names may lie outside ASCII") {
  run("屋根.xyz", roof_points("", "\n"), "--output крыша.obj --picture né.png");
  CHECK(scratch.read("крыша.obj").substr(0, 2) == "v ");
  CHECK(scratch.read("né.png").substr(1, 3) == "PNG");
}

TEST_CASE_FIXTURE(Smooth, "smooth: bad input gets a line that names the cause") {
  CHECK(contains(run("a.xyz", "0 0 0\n1 1\n", "", 1), "a.xyz: line 2 does not begin with three numbers"));
  CHECK(contains(run("a.xyz", "0 0 0\n1 1 1\n", "", 1), "fewer than 4"));
  CHECK(contains(run("a.ply", "no mesh", "", 1), "a.ply: Assimp cannot read it"));
  CHECK(contains(run("a.xyz", roof_points("", "\n"), "--output a.xyz", 1), "would overwrite"));
}

}  // namespace
