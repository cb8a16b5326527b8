#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <optional>
#include <string>

#include "verbs_shim/channel/protocol.h"

// The files of the device and its netdev, which the fabric supplies, and those of a host's
// identity.
//
// An open one is a sealed memfd whose name is its path, so the shim keeps no table of descriptors,
// and dup, fork and exec need no help. Failures give -1 or null, with errno.
namespace fauxnic::shim {

// The normalised path, if it is one of ours.
std::optional<std::string> VirtualPath(const char* path);
// The same, for a path relative to a descriptor that the kernel says is no directory.
std::optional<std::string> VirtualPathAt(int directory, const char* path);

std::optional<channel::NodeKind> VirtualKindOf(int fd);

int OpenVirtual(const std::string& path, int flags);
int StatVirtual(const std::string& path, struct stat& status);
int AccessVirtual(const std::string& path, int mode);
// Where it leads, if it is a link.
std::optional<std::string> TargetOfVirtual(const std::string& path);

// Makes a context's arena what `device_fd` is open on, so that it can be mapped from there.
bool BecomeDeviceFile(int arena_fd, int device_fd);

// Turns the status of a memfd into that of the file it stands for, if it stands for one.
void DisguiseStatus(int fd, struct stat& status);

// As fdopendir. The stream works with libc's own calls, except readdir.
DIR* StreamOfVirtual(int fd);
dirent* ReadVirtualEntry(int fd);

using EntryFilter = int (*)(const dirent*);
using EntryOrder = int (*)(const dirent**, const dirent**);
int ScanVirtual(const std::string& path, dirent**& entries, EntryFilter wanted, EntryOrder order);

}  // namespace fauxnic::shim
