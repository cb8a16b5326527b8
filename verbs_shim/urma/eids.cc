#include "verbs_shim/urma/eids.h"

#include <cctype>
#include <cstdlib>
#include <cstring>

void urma_u32_to_eid(uint32_t ipv4, urma_eid_t* eid) {
  *eid = std::bit_cast<urma_eid_t>(fauxnic::IpAddress::FromIpv4(ipv4).bytes);
}

int urma_str_to_eid(const char* text, urma_eid_t* eid) {
  constexpr size_t kShortest = 3;
  if (text == nullptr || eid == nullptr || std::strlen(text) < kShortest) return -EINVAL;
  if (inet_pton(AF_INET6, text, eid) == 1) return 0;
  if (in_addr ipv4{}; inet_pton(AF_INET, text, &ipv4) == 1) {
    urma_u32_to_eid(ntohl(ipv4.s_addr), eid);
    return 0;
  }
  char* end = nullptr;
  const uint64_t number = std::strtoull(text, &end, 0);
  if (std::isdigit(static_cast<unsigned char>(*text)) == 0 || *end != '\0' || number > UINT32_MAX)
    return -EINVAL;
  urma_u32_to_eid(static_cast<uint32_t>(number), eid);
  return 0;
}
