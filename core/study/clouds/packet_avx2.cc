#include "core/study/clouds/packet.h"

namespace pullback::clouds {

void SearchWithAvx2(PacketSearch& search) {
#ifdef __AVX2__
  Packet<xsimd::fma3<xsimd::avx2>>::Search(search);
#else  // On other processors, and in the sanitised build.
  Packet<xsimd::default_arch>::Search(search);
#endif
}

}  // namespace pullback::clouds
