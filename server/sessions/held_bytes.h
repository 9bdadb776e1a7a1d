#ifndef PULLBACK_SERVER_SESSIONS_HELD_BYTES_H_
#define PULLBACK_SERVER_SESSIONS_HELD_BYTES_H_

// The host memory of what outlasts a call.

#include "core/rollout/tape.h"
#include "server/sessions/session.h"

namespace pullback {

double HeldBytes(const TensorMap& tensors);
double HeldBytes(const Session::Contents& contents);
// With all of its inputs, since an update of its session would leave it their only holder.
double HeldBytes(const Tape& tape);

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_HELD_BYTES_H_
