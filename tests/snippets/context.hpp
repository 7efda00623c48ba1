// What the manual's fragments take for granted.
#pragma once

#include <algorithm>
#include <fstream>
#include <heed/attention.hpp>
#include <nlohmann/json.hpp>

extern const Eigen::MatrixXf Q, K, V, dOut, target;
extern const heed::Index step;
extern const float rate;
