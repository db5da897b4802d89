#include "exercise.h"
#include "pipeplan/formats.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pipeplan;
  fuzz::exercise(read_document(fuzz::source_of(data, size)));
  return 0;
}
