#include "core/study/clouds/packet.h"

namespace pullback::clouds {

void SearchWithAvx2(PacketSearch& search) {
#ifdef __x86_64__
  Packet<xsimd::fma3<xsimd::avx2>>::Search(search);
#else
  Packet<xsimd::default_arch>::Search(search);
#endif
}

}  // namespace pullback::clouds
