#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "nic_model/address_space.h"
#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic::driver {

// A process's memory, through /proc/self/mem and /proc/self/maps as the process itself opened them.
//
// That needs no right to trace the process, and no id for it. The files stay with the address space
// that they were opened in, so they never reach a forked child or an exec'd program.
class MemoryFile {
 public:
  // One that reaches nothing.
  MemoryFile() = default;
  MemoryFile(UniqueFd memory, UniqueFd maps);

  // False once the address space has gone.
  bool Reaches(uint64_t address) const;

  // As AddressSpace::Read and Write.
  size_t Copy(std::span<const Transfer> transfers, bool writing) const;

 private:
  UniqueFd memory_;
  UniqueFd maps_;
};

}  // namespace fauxnic::driver
