#pragma once

#include <algorithm>
#include <string>

namespace fauxnic {

// Users' text can't move the cursor or change the colours. It keeps its width, for tables.
inline std::string PlainText(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return text;
}

}  // namespace fauxnic
