#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/random.h"

// Small changes to good input, which get further than noise does.
namespace fauxnic::test {

// Mostly small, and otherwise at or beside a power of two.
uint64_t TellingNumber(RandomStream& random);

void ChangeANumber(std::string& line, RandomStream& random);

// Drops, repeats or moves one of a list that isn't empty.
template <typename Part>
void Rearrange(std::vector<Part>& parts, RandomStream& random) {
  const size_t from = random.Below(parts.size());
  Part part = parts[from];
  const uint64_t how = random.Below(3);
  if (how != 0) parts.erase(parts.begin() + from);
  if (how != 1) parts.insert(parts.begin() + random.Below(parts.size() + 1), std::move(part));
}

// Changes a number of a text, or the order of its lines.
void DamageText(std::string& text, RandomStream& random);

// Puts `line` in before any line but the first.
void InsertLine(std::string& text, const std::string& line, RandomStream& random);

}  // namespace fauxnic::test
