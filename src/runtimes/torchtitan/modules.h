#pragma once

#include <string>
#include <vector>

#include "estimate/layers.h"
#include "generators/layout.h"

// A split as torchtitan's names for a model's modules: the functions of its SplitFormat.
namespace pipeplan::torchtitan {

/// Whether torchtitan has the model.
bool ships(const ConfigFacts& config);

std::string write_parts(const Partition& partition);
std::string parts_obstacle(const LayerModel& model);
/// torchtitan runs a vision encoder only beside the token embedding.
void keep_encoders_with_the_embedding(LayerModel& model);
std::vector<std::string> parts_notes(const Partition& partition, const Layout& layout);

}  // namespace pipeplan::torchtitan
