#include "base/cpu_quota.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/compiler.hpp"

namespace heed::detail {
namespace {

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

// mountinfo writes a space or a backslash as a backslash and three octal digits.
std::string unescaped(std::string path) {
  for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at) {
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8)));
  }
  return path;
}

// The process's group in the unified hierarchy (v2), or in that of the cpu controller (v1).
std::optional<std::string> own_group(const std::string& root, bool unified) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string number, controllers, group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') && std::getline(file, group)) {
    if (unified ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return std::nullopt;
}

// No limit reads "max" in v2, and -1 in v1.
std::optional<Index> quota_in(const std::string& folder, bool unified) {
  Index quota = 0, period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

HEED_COLD std::optional<Index> cpu_quota(const std::string& root) {
  std::optional<Index> tightest;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  // number parent device top mount_point options [tags...] - type source controllers
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string word, top, mount_point, type, controllers;
    fields >> word >> word >> word >> top >> mount_point;
    while (fields >> word && word != "-") continue;
    fields >> type >> word >> controllers;
    const bool unified = type == "cgroup2";
    if (!unified && !(type == "cgroup" && lists_cpu(controllers))) continue;

    // The mount shows only the groups from `top` down.
    top = top == "/" ? "" : unescaped(top);
    const std::optional<std::string> group = own_group(root, unified);
    if (!group || (*group + "/").rfind(top + "/", 0) != 0 || group->rfind("/..", 0) == 0) continue;
    const std::string mounted = root + unescaped(mount_point);
    for (std::string below = group->substr(top.size());; below.erase(below.rfind('/'))) {
      if (const auto quota = quota_in(mounted + below, unified)) tightest = smaller(*quota, tightest.value_or(*quota));
      if (below.empty()) break;
    }
  }
  return tightest;
}

}  // namespace heed::detail
