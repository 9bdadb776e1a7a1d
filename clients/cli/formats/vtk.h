#ifndef PULLBACK_CLIENTS_CLI_FORMATS_VTK_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_VTK_H_

// The text of VTK's XML files, which ParaView opens.

#include <cstdint>
#include <string>
#include <vector>

#include "proto/array.h"

namespace pullback::cli {

// A .vtp file of particles at `positions`, [N, 2 or 3]. Each of `point_data` is [N, ...].
std::string FormatVtp(const client::Array& positions, const client::Arrays& point_data);

// How many axes of a field run through space. A last one of 2 or 3, after two others, is a vector's.
size_t GridAxes(const std::vector<int64_t>& shape);

// A .vti file of a field with two or three grid axes, of which axis 0 is x.
std::string FormatVti(const std::string& name, const client::Array& field);

struct CollectionEntry {
  double time;
  int64_t part;
  std::string file_name;
};

// A .pvd file, which makes other files a series in time.
std::string FormatPvd(const std::vector<CollectionEntry>& entries);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_VTK_H_
