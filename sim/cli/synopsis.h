#pragma once

#include <string>
#include <vector>

namespace fauxnic {

// What --help says of one command.
struct Synopsis {
  struct Parameter {
    std::string name;   // As "--hosts", or as "SCENARIO" for an operand.
    std::string value;  // As "N". A flag and an operand have none.
    std::string description;
  };

  std::string name;  // As "fauxnic trace show".
  std::string description;
  std::string usage;
  std::vector<Parameter> parameters;
  std::vector<std::string> subcommands;
  std::string footer;
  bool runs_a_program = false;
};

// Both take every command, with the program itself first.
std::string ManPage(const std::vector<Synopsis>& commands);
std::string BashCompletion(const std::vector<Synopsis>& commands);

}  // namespace fauxnic
