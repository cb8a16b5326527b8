#pragma once

#include <cerrno>
#include <ostream>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/verbs_peer.h"

inline void PrintTo(const ibv_wc& wc, std::ostream* out) {
  *out << "{request " << wc.wr_id << ": " << ibv_wc_status_str(wc.status) << "}";
}

namespace fauxnic::test {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

inline auto HasStatus(ibv_wc_status status) { return ::testing::Field(&ibv_wc::status, status); }

inline auto Completed(uint64_t id, ibv_wc_status status = IBV_WC_SUCCESS) {
  return ::testing::AllOf(::testing::Field(&ibv_wc::wr_id, id), HasStatus(status));
}

inline auto IsEvent(ibv_event_type type) {
  return ::testing::Optional(::testing::Field(&ibv_async_event::event_type, type));
}

// The errno of a creation that should fail, or 0 if it didn't.
inline int Refusal(const void* object) { return object == nullptr ? errno : 0; }

// Waits for this many completions, and adds any that follow.
inline std::vector<ibv_wc> Collect(const Owned<ibv_cq>& cq, size_t count) {
  std::vector<ibv_wc> all;
  while (all.size() < count) all.push_back(Peer::Next(cq.get()));
  for (const ibv_wc& extra : Peer::Drain(cq.get())) all.push_back(extra);
  return all;
}

}  // namespace fauxnic::test
