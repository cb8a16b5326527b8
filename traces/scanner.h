#pragma once

#include <string_view>

#include "traces/record.h"

namespace fauxnic::trace {

// A shortcut past the Parser, for the lines that make up nearly all of a long trace: those of the
// data path, spelt just as the Writer spells them. It gives the record that the Parser would.
//
// It returns false for any other line, good or bad, and may then have changed all of `record` but
// its time. LineSource::kPadding bytes must be readable after `text`.
bool ScanAsWritten(std::string_view text, Record& record);

}  // namespace fauxnic::trace
