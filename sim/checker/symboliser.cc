#include "sim/checker/symboliser.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <cstdlib>
#include <span>

#include <absl/strings/str_cat.h>

#include "verbs_shim/channel/unique_fd.h"

namespace fauxnic {
namespace {

constexpr size_t kMostOpenFiles = 64;

struct Free {
  void operator()(void* block) const { std::free(block); }
};

std::string Demangled(const char* symbol) {
  const std::unique_ptr<char, Free> name(
      __cxxabiv1::__cxa_demangle(symbol, nullptr, nullptr, nullptr));
  return name && symbol[0] == '_' ? name.get() : symbol;
}

Dwarf_Word NumberOf(Dwarf_Die& entry, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, attribute, &found), &number);
  return number;
}

std::string PlaceOf(const char* file, uint64_t line) {
  return file != nullptr ? absl::StrCat(" at ", file, ":", line) : "";
}

// Adds the functions that are inlined at the address, and leaves `place` where the outermost was.
void AddInlined(Dwfl_Module* module, uint64_t address, std::string& place,
                std::vector<std::string>& frames) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* const unit = dwfl_module_addrdie(module, address, &bias);
  Dwarf_Die* found = nullptr;
  Dwarf_Files* files = nullptr;
  if (unit == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0 ||
      dwarf_getscopes(unit, address - bias, &found) <= 0) {
    return;
  }
  // Those are the scopes of the innermost function's definition, and we need those of its call.
  const std::unique_ptr<Dwarf_Die, Free> of_definition(found);
  const int count = dwarf_getscopes_die(of_definition.get(), &found);
  if (count <= 0) return;
  const std::unique_ptr<Dwarf_Die, Free> of_call(found);
  for (Dwarf_Die& scope : std::span(of_call.get(), count)) {
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    const char* const name = dwarf_diename(&scope);
    frames.push_back((name != nullptr ? name : "?") + place);
    place = PlaceOf(dwarf_filesrc(files, NumberOf(scope, DW_AT_call_file), nullptr, nullptr),
                    NumberOf(scope, DW_AT_call_line));
  }
}

}  // namespace

void Symboliser::End::operator()(Dwfl* session) const { dwfl_end(session); }

Dwfl* Symboliser::Open(const std::string& path) {
  // Unlike the standard ones, these never ask a server.
  static constexpr Dwfl_Callbacks kLocalOnly = {.find_elf = dwfl_build_id_find_elf,
                                                .find_debuginfo = dwfl_build_id_find_debuginfo,
                                                .section_address = dwfl_offline_section_address,
                                                .debuginfo_path = nullptr};
  if (files_.size() >= kMostOpenFiles) files_.clear();
  std::unique_ptr<Dwfl, End>& session = files_[path];
  if (session) return session.get();
  session.reset(dwfl_begin(&kLocalOnly));
  UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file &&
      dwfl_report_elf(session.get(), path.c_str(), path.c_str(), file.get(), 0, true) != nullptr) {
    file.Release();
  }
  dwfl_report_end(session.get(), nullptr, nullptr);
  return session.get();
}

std::vector<std::string> Symboliser::FramesAt(const std::string& path, uint64_t address) {
  std::string raw = absl::StrCat(path, "+0x", absl::Hex(address));
  Dwfl_Module* const module = dwfl_addrmodule(Open(path), address);
  const char* const symbol = module != nullptr ? dwfl_module_addrname(module, address) : nullptr;
  if (symbol == nullptr) return {raw};

  int line = 0;
  const char* const file =
      dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line, nullptr, nullptr, nullptr);
  std::string place = PlaceOf(file, line);
  std::vector<std::string> frames;
  AddInlined(module, address, place, frames);
  frames.push_back(Demangled(symbol) + (place.empty() ? " in " + raw : place));
  return frames;
}

}  // namespace fauxnic
