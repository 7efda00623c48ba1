// An architecture and training options: their limits, and their form in a file's metadata.
#pragma once

#include "heed/seq2seq.hpp"
#include "io/safetensors.hpp"
#include "seq2seq/library.hpp"

namespace heed::seq2seq::detail {

inline constexpr Index kLatestVersion = 2;

// These throw unless the settings are in range and suit each other.
void check(const Architecture& a);
void check(const TrainingOptions& t);

// The settings that the network uses.
Metadata metadata_of(const Architecture& architecture);
Metadata metadata_of(const TrainingOptions& options);

// Gives a model's or a training's file the keys that it is too old to have, with the values that describe it. Nothing
// else knows of older files. Throws if the version is not one that this release reads.
void migrate(SafetensorsReader& file);
Architecture read_architecture(const SafetensorsReader& file);
TrainingOptions read_training_options(const SafetensorsReader& file);

}  // namespace heed::seq2seq::detail
