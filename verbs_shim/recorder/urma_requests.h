#pragma once

#include <urma_types.h>

#include <cstdint>
#include <span>

#include "verbs_shim/recorder/requests.h"

// URMA's work requests and completion records, as entries.
namespace fauxnic::recorder {

// A JFR's own address stands for its queue pair, and this one within it for its SRQ.
inline Address ReceivesOf(const urma_jfr_t* jfr) { return AddressOf(jfr) + 1; }

// What a segment or a target was imported with, which its structure doesn't show.
uint32_t& TokenOf(const void* imported);

void AddUrmaSend(Intent& intent, const void* queue, const urma_jfs_cfg_t& cfg,
                 const urma_jfs_wr_t& request, const urma_target_jetty_t* target);
void AddUrmaReceive(Intent& intent, const urma_jfr_t* jfr, const urma_jfr_wr_t& request);
void NoteRecords(RingWriter& ring, const urma_jfc_t* jfc, std::span<const urma_cr_t> records);

}  // namespace fauxnic::recorder
