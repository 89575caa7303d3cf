#include <ferry/tuning.h>

#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "collective/choice.hpp"
#include "collective/names.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_comm_set_tuning(ferry_comm comm, const char* text) {
  return posting(__func__, comm, nullptr, [&](Communicator& communicator) {
    communicator.replace_rules(
        text != nullptr ? std::make_shared<TuningRules>(TuningRules::read(text, "text")) : nullptr);
  });
}

ferry_status ferry_comm_get_algorithm(ferry_comm comm, const char* operation, size_t count,
                                      ferry_dtype dtype, const char** algorithm) {
  return with_runtime(__func__, [&](Runtime&) {
    Communicator& communicator = communicator_of(comm);
    Call call = communicator.call(read_collective(&required(operation, "operation")));
    checked_bytes(count, checked_width(dtype), "count");
    call.count = count;
    call.dtype = dtype;
    const Tuning& tuning = communicator.channel().executor().tuning();
    required(algorithm, "algorithm") =
        call.size > 1 ? algorithm_name(algorithm_for(call, tuning)) : "none";
  });
}

ferry_status ferry_comm_count_nodes(ferry_comm comm, int* nodes) {
  return with_runtime(__func__, [&](Runtime&) {
    required(nodes, "nodes") = count_nodes(communicator_of(comm).call(Operation::barrier));
  });
}

const char* ferry_algorithm_name(const char* operation, int index) {
  const char* name = nullptr;
  without_lock(__func__, [&] {
    const Operation collective = read_collective(&required(operation, "operation"));
    int found = 0;
    for (size_t i = 0; i < algorithm_count; ++i) {
      const auto algorithm = static_cast<Algorithm>(i);
      if (find_builder(algorithm, collective) != nullptr && found++ == index)
        name = algorithm_name(algorithm);
    }
  });
  return name;
}
