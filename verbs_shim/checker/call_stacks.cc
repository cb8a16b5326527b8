#include "verbs_shim/checker/call_stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <string_view>

#include <climits>

namespace fauxnic::checker {
namespace {

constexpr size_t kMostFrames = 24;
constexpr size_t kMostSightingsAtOneDepth = 16;
constexpr size_t kMostDepths = 1 << 14;

std::string OwnProgram() {
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(readlink("/proc/thread-self/exe", path.data(), path.size()), 0));
  return path;
}

// Of the file that has this code, or null.
const link_map* MapOf(void* code) {
#if __GLIBC_PREREQ(2, 35)
  dl_find_object found{};  // Unlike dladdr1, this takes none of the loader's locks.
  return _dl_find_object(code, &found) == 0 ? found.dlfo_link_map : nullptr;
#else
  Dl_info symbol{};
  link_map* map = nullptr;
  return dladdr1(code, &symbol, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0 ? map
                                                                                      : nullptr;
#endif
}

// Empty for one of ours.
std::string LineOf(uintptr_t return_address) {
  const uintptr_t call = return_address - 1;
  const link_map* const map = MapOf(reinterpret_cast<void*>(call));
  if (map == nullptr) return "";
  const std::string_view name = map->l_name;
  if (name.find("/fauxnic/libfauxnic-") != std::string_view::npos ||
      name.find("/fauxnic/liburma.so") != std::string_view::npos) {
    return "";
  }
  std::array<char, 24> offset{};
  (void)std::snprintf(offset.data(), offset.size(), "\t%" PRIxPTR " ", call - map->l_addr);
  return offset.data() + (name.empty() ? OwnProgram() : std::string(name)) + "\n";
}

}  // namespace

std::vector<CallStacks::Frame> CallStacks::Unwind() {
  std::vector<Frame> frames;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* result) {
        auto& found = *static_cast<std::vector<Frame>*>(result);
        if (_Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        found.push_back({reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(context)) - 1,
                         _Unwind_GetIP(context)});
        return found.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  return frames;
}

const Stack* CallStacks::Intern(const std::vector<Frame>& frames) {
  std::vector<uintptr_t> addresses(frames.size());
  std::ranges::transform(frames, addresses.begin(), &Frame::address);
  const auto [entry, fresh] = held_.try_emplace(std::move(addresses));
  Held& held = entry->second;
  if (fresh) {
    for (const uintptr_t address : entry->first) held.text += LineOf(address);
    held.stack = {held.text.data(), held.text.size()};
  }
  return &held.stack;
}

[[gnu::noinline]] const Stack* CallStacks::Here() {
  const auto still_there = [](const Frame& frame) { return *frame.slot == frame.address; };
  const void* const depth = __builtin_frame_address(0);
  if (sightings_.size() >= kMostDepths) sightings_.clear();
  std::vector<Sighting>& earlier = sightings_[depth];
  for (const Sighting& sighting : earlier) {
    if (std::ranges::all_of(sighting.frames, still_there)) return sighting.stack;
  }

  std::vector<Frame> frames = Unwind();
  std::erase_if(frames, [depth](const Frame& frame) { return frame.slot < depth; });
  const Stack* const stack = Intern(frames);
  if (earlier.size() == kMostSightingsAtOneDepth) earlier.erase(earlier.begin());
  // A signal's frame keeps its address elsewhere.
  if (!frames.empty() && std::ranges::all_of(frames, still_there))
    earlier.push_back({std::move(frames), stack});
  return stack;
}

}  // namespace fauxnic::checker
