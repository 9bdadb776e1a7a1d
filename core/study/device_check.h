#ifndef PULLBACK_CORE_STUDY_DEVICE_CHECK_H_
#define PULLBACK_CORE_STUDY_DEVICE_CHECK_H_

#include "absl/status/status.h"
#include "core/exec/device.h"

namespace pullback {

// Whether `device` gives the outputs and gradients that `reference` does on every simulator's sample scenes,
// in both precisions, and with their JVPs on a batch of each and on one large scene. The last two run more
// than once, so that replayed graphs are checked too.
absl::Status CheckDevice(Device& device, Device& reference);
// Likewise on one scene.
absl::Status CheckDeviceBriefly(Device& device, Device& reference);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_DEVICE_CHECK_H_
