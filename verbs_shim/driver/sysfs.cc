#include "verbs_shim/driver/sysfs.h"

#include <net/if_arp.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "verbs_shim/channel/device_paths.h"
#include "verbs_shim/channel/netdev.h"
#include "verbs_shim/driver/port_counters.h"

namespace fauxnic::driver {
namespace {

using channel::kDeviceFile;

std::string FormatGuid(uint64_t guid) {
  return absl::StrFormat("%04x:%04x:%04x:%04x", guid >> 48, guid >> 32 & 0xffff,
                         guid >> 16 & 0xffff, guid & 0xffff);
}

std::string FormatGid(const IpAddress& gid) {
  std::string text;
  for (size_t i = 0; i < gid.bytes.size(); i += 2) {
    absl::StrAppendFormat(&text, "%s%02x%02x", i == 0 ? "" : ":", gid.bytes[i], gid.bytes[i + 1]);
  }
  return text;
}

using Files = std::map<std::string, std::string, std::less<>>;

void AddNetdev(const Device& device, const std::string& folder, Files& files) {
  const MacAddress mac = MacAddressOf(device.nic.host());
  const auto octet = [](std::string* text, uint8_t value) {
    absl::StrAppendFormat(text, "%02x", value);
  };
  files.insert({
      {folder + "addr_len", absl::StrCat(mac.size())},
      {folder + "address", absl::StrJoin(mac, ":", octet)},
      {folder + "broadcast", "ff:ff:ff:ff:ff:ff"},
      {folder + "carrier", device.nic.port_up() ? "1" : "0"},
      {folder + "dev_id", "0x0"},
      {folder + "dev_port", "0"},
      {folder + "duplex", "full"},
      {folder + "ifindex", absl::StrCat(channel::netdev::kIndex)},
      {folder + "mtu", absl::StrCat(channel::netdev::kMtu)},
      {folder + "operstate", device.nic.port_up() ? "up" : "down"},
      {folder + "speed", absl::StrCat(device.nic.port_rate().bits_per_second() / 1'000'000)},
      {folder + "type", absl::StrCat(ARPHRD_ETHER)},
  });
}

// EFA is neither RoCE nor a netdev's, and has one GID. libefa claims it by its PCI ids.
void TurnIntoEfa(const Device& device, const std::string& root, Files& files) {
  const std::string gids = root + "ports/1/gids/";
  std::erase_if(files, [&](const auto& file) {
    const std::string& name = file.first;
    return name.starts_with(root + "device/") || name.starts_with(root + "ports/1/gid_attrs/") ||
           (name.starts_with(gids) && name != gids + "0");
  });
  const Profile::Identity& identity = device.nic.profile().identity;
  files["/sys/class/infiniband_verbs/uverbs0/abi_version"] = "1";
  files[root + "node_type"] = "7: unspecified";
  files[root + "device/modalias"] =
      absl::StrFormat("pci:v%08Xd%08Xsv%08Xsd00000000bc02sc00i00", identity.vendor_id,
                      identity.part_id, identity.vendor_id);
  files[root + "device/vendor"] = absl::StrFormat("%#06x", identity.vendor_id);
  files[root + "device/device"] = absl::StrFormat("%#06x", identity.part_id);
  files[root + "device/numa_node"] = "-1";
  files[root + "device/driver/uevent"] = "";
}

Files FilesOf(const Device& device, std::string_view path) {
  const std::string verbs = "/sys/class/infiniband_verbs/";
  const std::string root = absl::StrCat("/sys/class/infiniband/", kDeviceName, "/");
  const std::string port = root + "ports/1/";
  const double gbps = static_cast<double>(device.nic.port_rate().bits_per_second()) / 1e9;
  Files files = {
      {std::string(kDeviceFile), ""},
      {channel::kCmDeviceFile, ""},
      {channel::kAssetTagFile, absl::StrFormat("i-0fa%014x", device.nic.host())},
      {verbs + "abi_version", "6"},
      {verbs + "uverbs0/abi_version", "2"},
      {verbs + "uverbs0/dev", absl::StrCat(channel::kDeviceMajor, ":", channel::kDeviceMinor)},
      {verbs + "uverbs0/ibdev", kDeviceName},
      // This makes the stock rxe provider open the device, whereupon the shim takes its place.
      {root + "device/modalias", "rdma_device:Nrxe"},
      {root + "board_id", absl::StrCat("fauxnic-", device.nic.profile().name)},
      {root + "fw_ver", FAUXNIC_VERSION},
      {root + "node_desc", absl::StrCat("fauxnic host ", device.nic.host())},
      {root + "node_guid", FormatGuid(device.guid())},
      {root + "node_type", "1: CA"},
      {root + "sys_image_guid", FormatGuid(device.guid())},
      {port + "link_layer", "Ethernet"},
      {port + "phys_state", device.nic.port_up() ? "5: LinkUp" : "3: Disabled"},
      {port + "pkeys/0", "0xffff"},
      {port + "rate", absl::StrCat(gbps, " Gb/sec")},
      {port + "state", device.nic.port_up() ? "4: ACTIVE" : "1: DOWN"},
  };
  for (uint32_t index = 0; index < kGidCount; ++index) {
    files[absl::StrCat(port, "gids/", index)] = FormatGid(GidOf(device.nic.host(), index));
    files[absl::StrCat(port, "gid_attrs/types/", index)] = "RoCE v2";
    files[absl::StrCat(port, "gid_attrs/ndevs/", index)] = channel::netdev::kName;
  }
  for (uint32_t index = kGidCount; index < channel::kGidTableSize; ++index) {
    files[absl::StrCat(port, "gids/", index)] = FormatGid({});
  }
  // Counting visits every queue pair, so it is left out of look-ups that can't see the result.
  if (path.ends_with("/ports/1") || path.find("counters") != std::string_view::npos) {
    for (const auto& [name, value] : ReadPortCounters(device.nic)) {
      files[absl::StrCat(port, name)] = absl::StrCat(value);
    }
  }
  AddNetdev(device, channel::netdev::kFolder, files);
  AddNetdev(device, absl::StrCat(root, "device/net/", channel::netdev::kName, "/"), files);
  if (device.is_efa()) TurnIntoEfa(device, root, files);
  return files;
}

channel::ReadNode::Reply NodeOf(channel::NodeKind kind, const std::string& content) {
  channel::ReadNode::Reply node{.kind = kind, .content = {}};
  content.copy(node.content.data(), node.content.size() - 1);
  return node;
}

}  // namespace

absl::StatusOr<channel::ReadNode::Reply> ReadNode(const Device& device, std::string_view path) {
  if (path == kDeviceFile) return NodeOf(channel::NodeKind::kDevice, "");
  if (path == channel::kCmDeviceFile) return NodeOf(channel::NodeKind::kCmDevice, "");
  const auto files = FilesOf(device, path);
  if (const auto file = files.find(path); file != files.end()) {
    return NodeOf(channel::NodeKind::kFile, file->second + "\n");
  }

  const std::string prefix = std::string(path) + "/";
  std::set<std::string> entries;
  for (const auto& [name, content] : files) {
    if (!name.starts_with(prefix)) continue;
    const size_t slash = std::min(name.find('/', prefix.size()), name.size());
    entries.insert(name.substr(prefix.size(), slash + 1 - prefix.size()));
  }
  if (entries.empty()) return absl::NotFoundError("no such file");
  return NodeOf(channel::NodeKind::kDirectory, absl::StrJoin(entries, "\n") + "\n");
}

}  // namespace fauxnic::driver
