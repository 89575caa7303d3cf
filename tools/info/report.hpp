// What ferry-info has to say. Parts that are empty are not printed.
#pragma once

#include <ferry.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "options.hpp"

namespace info {

struct Version {
  std::string name, compiled, runtime;
  bool available;
  std::optional<bool> compatible;  // if there are two versions to compare
};

struct Path {
  std::string name;
  bool available;  // on every rank
};

// Of a message from `sender` to rank 0.
struct DevicePath {
  std::string memory;
  int sender = 0;
  std::string path, why;  // no path if it could not be tried
};

struct CopyFinding {
  std::string messages, way;
};

struct SettingValue {
  std::string name, value, fallback, meaning;
};

struct Rank {
  std::string host, cpus, gpu, nic, why;
  int gpu_ordinal = -1;
  int numa_node = -1;
  std::vector<std::string> warnings;
};

struct Warning {
  std::vector<int> ranks;  // empty if it concerns the whole job
  std::string text;
};

struct Report {
  std::vector<Version> versions;
  std::string transport;
  std::vector<Path> paths;
  std::optional<bool> ucx_handles_cuda;
  std::vector<DevicePath> device_paths;
  std::vector<CopyFinding> copies;
  std::vector<SettingValue> settings;
  std::vector<Rank> ranks;
  std::vector<std::string> job_warnings;
  std::string error;

  // Each text once, with the ranks that it applies to.
  std::vector<Warning> warnings() const;
};

// For a node on which nothing is started. Throws if the topology cannot be read.
Report plan(const Options& options);

// These need MPI running. The job's part is collective, and only rank 0's is complete.
void add_installation(Report& report);
void add_job(Report& report, const Options& options);
// These are collective, once the ranks are known.
void add_device_paths(Report& report, ferry_comm world);
void add_copies(Report& report, ferry_comm world);

inline void require(ferry_status status) {
  if (status != FERRY_OK) throw std::runtime_error(ferry_last_error());
}

std::string as_text(const Report& report);
std::string as_json(const Report& report);

}  // namespace info
