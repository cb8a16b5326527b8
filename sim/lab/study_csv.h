#pragma once

#include <string>

#include "sim/lab/study.h"

namespace fauxnic {

// A heading and a row for each run: its values, seed, outcome and unrounded figures, its file, and
// the error of one that failed.
std::string StudyCsv(const Study& study);

}  // namespace fauxnic
