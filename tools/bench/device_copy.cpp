// A copy within one GPU: the upper bound for transfers between ranks.
#include "workload.hpp"

namespace bench {
namespace {

class DeviceCopy final : public Workload {
 public:
  // One rank copies, because ranks that share a GPU take turns on it.
  explicit DeviceCopy(const Case& c)
      : case_(c), copier_(c.options.sides[0] == Memory::device ? 0 : c.job.ranks() - 1) {}

  Shape shape(int /*root*/) const override {
    return idle() ? Shape{} : Shape{case_.count, {{case_.count, 0, copier_}}};
  }

  Accounting accounting() const override { return {.volume = 1, .idle = idle()}; }

  void run(Library /*library*/, const Operands& operands, int calls, int /*first_root*/) override {
    if (idle()) return;
    const size_t bytes = case_.bytes();
    for (int i = 0; i < calls; ++i) {
      operands.produce(bytes, i);
      operands.device()->copy(operands.out(), operands.in(), bytes);
    }
  }

 private:
  bool idle() const { return case_.job.rank() != copier_; }

  Case case_;
  int copier_;
};

}  // namespace

std::unique_ptr<Workload> make_device_copy(const Case& c) {
  return std::make_unique<DeviceCopy>(c);
}

}  // namespace bench
