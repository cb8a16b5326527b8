#pragma once

#include <sys/types.h>

#include <cstddef>

// The netdev's link, addresses and routes, as rtnetlink shows them to `ip` and to UCX.
//
// Only the kernel can put a message on the program's socket. But it returns a request of an unknown
// type whole, behind an error's header. So we send our answer as such a request, and take the
// header off when it comes back. It keeps its turn, wakes `poll`, and needs no state here.
namespace fauxnic::shim {

// Call it before sending anything. If that asks about the netdev, this posts our part of the
// answer. It returns true if that is the whole answer, and the request must not be sent.
bool AnswerNetlinkRequest(int fd, const void* data, size_t size);

// Call it with the result of any receive. It keeps the datagram's length, which a program may have
// peeked at.
void UnwrapNetlinkAnswer(int fd, void* buffer, size_t capacity, ssize_t length);

}  // namespace fauxnic::shim
