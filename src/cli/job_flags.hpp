#pragma once

#include "cli/input_flags.hpp"
#include "cli/loop_flags.hpp"
#include "cli/option_group.hpp"
#include "metamr/detail/files/unicode.hpp"

// The options that subcommands share.

namespace metamr::cli {

/// From a number and a binary unit, as in 800M, 1.5GB or 2GiB.
inline std::optional<Index> bytes_in(const std::string& text) {
  double count = 0;
  const std::string unit = detail::folded(std::from_chars(text.data(), text.data() + text.size(), count).ptr);
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    count *= 1024;
    const bool is_unit = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (is_unit && count >= 1 && count < 0x1p62) return static_cast<Index>(count);
  }
  return {};
}

inline void add_where(CLI::App& app, WhereOptions& where) {
  const OptionGroup group{app, "Where"};
  group.choice<Device>("--device", where.leaf.device,
                       {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"cuda", Device::cuda}},
                       "What this rank computes on (auto: a GPU if there is one)");
  group.number("--threads", "N", where.leaf.threads, 0, "Threads of this rank (0: its share of the node's cores)",
               4096);
  group.value("--gpu-memory", "SIZE",
              "The most that this rank's data takes of its GPU; the rest streams (what is free)",
              "a size such as 800M or 1.5G", [&where](const std::string& text) {
                where.leaf.memory_budget = bytes_in(text);
                return where.leaf.memory_budget.has_value();
              });
  group.choice<DevicePath>("--device-path", where.ranks.device_path,
                           {{"auto", DevicePath::automatic},
                            {"staged", DevicePath::staged},
                            {"direct", DevicePath::direct},
                            {"nccl", DevicePath::nccl}},
                           "Whether GPU memory goes through the host, to MPI directly, or by NCCL (auto)");
  group.number("--stall-seconds", "S", where.ranks.stall.limit_seconds, 0.1,
               "End the run once some ranks have been awaited this long (never; a notice comes after 60)");
}

inline void add_force(const OptionGroup& group, bool& force) {
  group.flag("--force", force, true, "Let an output replace any file but an input");
}

inline void add_output(CLI::App& app, OutputOptions& output) {
  const OptionGroup group{app, "Output"};
  group.path("--out", output.model, "Save the model, as safetensors");
  group.path("--test", output.test, "Score the model on this data");
  group.path("--log", output.log, "Write a CSV line for each round");
  group.path("--trace", output.trace, "Write a timeline of all ranks, as JSON for Perfetto");
  group.flag("--json", output.json, true, "Print one JSON object instead of a summary");
  add_force(group, output.force);
}

inline void add_recovery(CLI::App& app, CheckpointOptions& checkpoint) {
  const OptionGroup group{app, "Recovery"};
  CLI::Option* const path =
      group.path("--checkpoint", checkpoint.path, "Save the run here as it goes, at its end, and on SIGINT or SIGTERM");
  group.number("--checkpoint-every", "ROUNDS", checkpoint.every, Index{1}, "Between saves (as many as take a minute)")
      ->needs(path);
  group.flag("--resume", checkpoint.resume, true, "Go on from the checkpoint, if there is one yet")->needs(path);
}

/// The options of every job. The loop's present settings are shown as its defaults.
inline void add_job(CLI::App& app, JobOptions& job, const char* target_help) {
  add_files(app, job.input, "The training data");
  add_input(app, job.input, target_help, "The column of row weights");
  add_loop(app, job);
  add_output(app, job.output);
  add_recovery(app, job.checkpoint);
}

inline void add_job_with_targets(CLI::App& app, JobOptions& job) {
  add_job(app, job, "The target columns (the last)");
  OptionGroup{app, "Columns"}
      .path("--labels", job.input.labels, "Take the targets from this file")
      ->excludes("--target");
  OptionGroup{app, "Columns"}.flag("--as-classes", job.input.as_classes, true,
                                   "For a classifier: the target holds classes, though it looks continuous");
  OptionGroup{app, "Output"}
      .path("--test-labels", job.output.test_labels, "The targets of the test data")
      ->needs("--test");
}

}  // namespace metamr::cli
