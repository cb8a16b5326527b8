// The libc calls through which a program learns its host's name, and resolves those of others.

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>

#include "verbs_shim/hook/next_symbol.h"
#include "verbs_shim/preload/environment.h"
#include "verbs_shim/preload/host_identity.h"

namespace fauxnic::shim {
namespace {

in_addr InternetAddressOf(HostId host) { return {htonl(Ipv4AddressOf(host).ipv4())}; }

std::optional<HostId> NamedHostAt(const void* address, socklen_t size, int family) {
  in_addr ipv4{};
  if (family != AF_INET || address == nullptr || size != sizeof(ipv4)) return std::nullopt;
  std::memcpy(&ipv4, address, size);
  const std::optional<HostId> host = HostAt(IpAddress::FromIpv4(ntohl(ipv4.s_addr)));
  return host && HasOwnIdentity(*host) ? host : std::nullopt;
}

// What a `hostent` points to.
struct HostRecord {
  hostent Describe(HostId host) {
    name = NameOf(host);
    address = InternetAddressOf(host);
    addresses = {reinterpret_cast<char*>(&address), nullptr};
    return {.h_name = name.data(),
            .h_aliases = &addresses.back(),
            .h_addrtype = AF_INET,
            .h_length = sizeof(address),
            .h_addr_list = addresses.data()};
  }

  HostName name;
  in_addr address;
  std::array<char*, 2> addresses;
};

// As the reentrant look-ups answer.
int Answer(HostId host, int family, hostent& entry, void* buffer, size_t size, hostent*& result,
           int& lookup_error) {
  result = nullptr;
  if (family != AF_INET || !FabricHas(host)) {
    lookup_error = HOST_NOT_FOUND;
    return 0;
  }
  if (std::align(alignof(HostRecord), sizeof(HostRecord), buffer, size) == nullptr) {
    lookup_error = NETDB_INTERNAL;
    return errno = ERANGE;
  }
  entry = (new (buffer) HostRecord)->Describe(host);
  result = &entry;
  return 0;
}

// As the others do, in storage that the next call overwrites.
hostent* Answer(HostId host, int family) {
  static constinit hostent entry{};
  static constinit HostRecord record{};
  hostent* result = nullptr;
  Answer(host, family, entry, &record, sizeof(record), result, h_errno);
  return result;
}

}  // namespace
}  // namespace fauxnic::shim

// The names and signatures below are libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
using namespace fauxnic::shim;

extern "C" {

[[noreturn]] void __chk_fail();

int uname(utsname* names) noexcept {
  const int result = FAUXNIC_NEXT(uname)(names);
  if (const auto host = CurrentHost(); result == 0 && host && HasOwnIdentity(*host)) {
    std::ranges::copy(NameOf(*host), names->nodename);
  }
  return result;
}

// libc's own is made from uname too, but from one that can't be interposed.
int gethostname(char* name, size_t size) noexcept {
  utsname names{};
  if (uname(&names) != 0) return -1;
  const size_t needed = std::strlen(names.nodename) + 1;
  std::memcpy(name, names.nodename, std::min(size, needed));
  if (needed <= size) return 0;
  errno = ENAMETOOLONG;
  return -1;
}

int __gethostname_chk(char* name, size_t size, size_t capacity) noexcept {
  if (size > capacity) __chk_fail();
  return gethostname(name, size);
}

int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  const bool numeric = hints != nullptr && (hints->ai_flags & AI_NUMERICHOST) != 0;
  const auto host = numeric ? std::nullopt : HostNamed(name);
  if (!host) return FAUXNIC_NEXT(getaddrinfo)(name, service, hints, found);
  if (!FabricHas(*host)) return EAI_NONAME;

  std::array<char, INET_ADDRSTRLEN> text{};
  const in_addr address = InternetAddressOf(*host);
  inet_ntop(AF_INET, &address, text.data(), text.size());
  const int error = FAUXNIC_NEXT(getaddrinfo)(text.data(), service, hints, found);
  if (error == 0 && (*found)->ai_canonname != nullptr) {
    std::free((*found)->ai_canonname);
    (*found)->ai_canonname = strdup(NameOf(*host).data());
  }
  return error;
}

int getnameinfo(const sockaddr* address, socklen_t size, char* name, socklen_t name_size,
                char* service, socklen_t service_size, int flags) {
  const auto real = FAUXNIC_NEXT(getnameinfo);
  const bool wants_name = name != nullptr && name_size > 0 && (flags & NI_NUMERICHOST) == 0;
  const auto host = wants_name && address != nullptr && size >= sizeof(sockaddr_in)
                        ? NamedHostAt(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr,
                                      sizeof(in_addr), address->sa_family)
                        : std::nullopt;
  if (!host) return real(address, size, name, name_size, service, service_size, flags);

  const HostName known = NameOf(*host);
  const size_t needed = std::strlen(known.data()) + 1;
  if (needed > name_size) return EAI_OVERFLOW;
  std::memcpy(name, known.data(), needed);
  if (service == nullptr || service_size == 0) return 0;
  return real(address, size, nullptr, 0, service, service_size, flags & ~NI_NAMEREQD);
}

hostent* gethostbyname(const char* name) {
  const auto host = HostNamed(name);
  return host ? Answer(*host, AF_INET) : FAUXNIC_NEXT(gethostbyname)(name);
}

hostent* gethostbyname2(const char* name, int family) {
  const auto host = HostNamed(name);
  return host ? Answer(*host, family) : FAUXNIC_NEXT(gethostbyname2)(name, family);
}

hostent* gethostbyaddr(const void* address, socklen_t size, int family) {
  const auto host = NamedHostAt(address, size, family);
  return host ? Answer(*host, family) : FAUXNIC_NEXT(gethostbyaddr)(address, size, family);
}

int gethostbyname_r(const char* name, hostent* entry, char* buffer, size_t size, hostent** result,
                    int* error) {
  const auto host = HostNamed(name);
  return host ? Answer(*host, AF_INET, *entry, buffer, size, *result, *error)
              : FAUXNIC_NEXT(gethostbyname_r)(name, entry, buffer, size, result, error);
}

int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer, size_t size,
                     hostent** result, int* error) {
  const auto host = HostNamed(name);
  return host ? Answer(*host, family, *entry, buffer, size, *result, *error)
              : FAUXNIC_NEXT(gethostbyname2_r)(name, family, entry, buffer, size, result, error);
}

int gethostbyaddr_r(const void* address, socklen_t address_size, int family, hostent* entry,
                    char* buffer, size_t size, hostent** result, int* error) {
  const auto host = NamedHostAt(address, address_size, family);
  return host ? Answer(*host, family, *entry, buffer, size, *result, *error)
              : FAUXNIC_NEXT(gethostbyaddr_r)(address, address_size, family, entry, buffer, size,
                                              result, error);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-build-using-namespace)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
