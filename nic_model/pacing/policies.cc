#include "nic_model/pacing/policies.h"

#include "nic_model/pacing/exact.h"
#include "nic_model/pacing/round_robin.h"
#include "nic_model/pacing/timing_wheel.h"
#include "nic_model/pacing/token_bucket.h"
#include "transport/congestion/dcqcn.h"
#include "transport/congestion/dcqcn_hpcc.h"
#include "transport/congestion/hpcc.h"
#include "transport/congestion/swift.h"
#include "transport/congestion/timely.h"

namespace fauxnic {

void AddBuiltInPolicies(Registry& registry) {
  registry.Add<TimingWheel>("timing-wheel");  // The first is the default.
  registry.Add<TokenBucket>("token-bucket");
  registry.Add<Exact>("exact");
  registry.Add<RoundRobin>("round-robin");

  registry.Add<Dcqcn>("dcqcn");
  registry.Add<DcqcnOfHpcc>("dcqcn-hpcc");
  registry.Add<Timely>("timely");
  registry.Add<Swift>("swift");
  registry.Add<Hpcc>("hpcc");
}

}  // namespace fauxnic
