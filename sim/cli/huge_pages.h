#pragma once

namespace fauxnic {

// A large model misses in the TLB at nearly every step, unless its heap is in huge pages. Where the
// kernel gives those only on request, this makes it a quarter faster.
void AskForHugePages();

}  // namespace fauxnic
