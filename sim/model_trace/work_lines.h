#pragma once

#include "nic_model/nic.h"
#include "nic_model/rings.h"
#include "traces/operations.h"

// The lines that stand for what a program does, if it drives the model directly.
namespace fauxnic {

trace::RegMr RegistrationOf(const MemoryRegion& registered, trace::Handle pd, trace::Handle id);
trace::PostSend LineOf(const SendRequest& request, trace::Handle qp, bool more);
// It has yet to be given its queue.
trace::PostRecv LineOf(const ReceiveRequest& request);
trace::Completion LineOf(const Completion& completion, trace::Handle qp);
ibv_wc_opcode OpcodeOf(const Completion& completion);

}  // namespace fauxnic
