#include "exercise.h"
#include "pipeplan/formats.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pipeplan;
  fuzz::exercise(info(Format::tessel).read(fuzz::source_of(data, size)));
  return 0;
}
