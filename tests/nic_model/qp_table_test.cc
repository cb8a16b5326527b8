#include "nic_model/qp_table.h"

#include <map>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "core/random.h"
#include "nic_model/queue_pair.h"

namespace fauxnic {
namespace {

TEST(QpTable, FindsWhatItHoldsAndGivesNoNumberTwice) {
  RandomStream random(1, "table");
  QpTable table(0);
  struct alignas(QueuePair) Place {};
  std::vector<Place> places(5000);
  std::map<uint32_t, QueuePair*> held;
  uint32_t latest = 0;
  for (Place& place : places) {
    auto* const qp = reinterpret_cast<QueuePair*>(&place);
    const uint32_t number = table.Add(*qp, /*management=*/false);
    ASSERT_GT(number, std::exchange(latest, number));
    if (random.Chance(0.1)) {
      held[number] = qp;
    } else {
      table.Remove(number);
      ASSERT_EQ(table.SlotOf(number).qp, nullptr);
    }
  }
  for (const auto& [number, qp] : held) {
    EXPECT_EQ(table.SlotOf(number).number, number);
    EXPECT_EQ(table.SlotOf(number).qp, qp);
  }
}

}  // namespace
}  // namespace fauxnic
