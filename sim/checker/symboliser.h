#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Dwfl;

namespace fauxnic {

// Puts names to code addresses, from the debug information that is on this machine.
class Symboliser {
 public:
  // A line for each function that is inlined there, the innermost first. Each is as in
  // "main at server.c:42", or as near to that as is known.
  std::vector<std::string> FramesAt(const std::string& path, uint64_t address);

 private:
  struct End {
    void operator()(Dwfl* session) const;
  };

  Dwfl* Open(const std::string& path);

  std::map<std::string, std::unique_ptr<Dwfl, End>> files_;
};

}  // namespace fauxnic
