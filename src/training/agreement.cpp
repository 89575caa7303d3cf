#include "training/agreement.hpp"

#include "training/batch.hpp"
#include "training/objects.hpp"

namespace ferry::training {
namespace {

// "float32 [3, 4]"
std::string type_and_shape(const ferry_tensor& tensor) {
  const auto shape = tensor.dims > 0 ? std::span(tensor.shape, static_cast<size_t>(tensor.dims))
                                     : std::span(&tensor.count, 1);
  std::string extents;
  for (const size_t extent : shape)
    extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  return dtype_name(tensor.dtype) + (" [" + extents + "]");
}

// Collective.
uint64_t least_of_all(const Ranks& ranks, uint64_t value) {
  Inbox memory(ranks);
  const Tensor least = memory.add(1, FERRY_UINT64);
  std::memcpy(least.data, &value, sizeof value);
  Batch batch(ranks, mix_text(0, "agreement"));
  batch.post(all_reduce_stage(least, {.op = FERRY_MIN}));
  ranks.finish(batch.close());
  return read_as<uint64_t>({least.data, sizeof value});
}

}  // namespace

std::string with_name(const std::string& position, const char* name) {
  return name != nullptr && *name != '\0' ? position + " (\"" + name + "\")" : position;
}

void Agreement::add(std::string subject, std::string value) {
  facts_.push_back({std::move(subject), std::move(value)});
}

void Agreement::add_tensors(const char* noun, std::span<const ferry_tensor> tensors) {
  add(join("the number of ", noun, "s"), std::to_string(tensors.size()));
  for (size_t i = 0; i < tensors.size(); ++i) {
    add(with_name(join(noun, " ", i), tensors[i].name), type_and_shape(tensors[i]));
  }
}

std::vector<std::string> Agreement::values_of_rank_zero(const Ranks& ranks) const {
  std::string own;
  for (const Fact& fact : facts_) own += fact.value + '\n';
  const Tensor object{reinterpret_cast<std::byte*>(own.data()), own.size(), FERRY_BYTE, {}};
  const bool leads = ranks.rank() == 0;
  Inbox received(ranks);
  broadcast_objects(ranks, Tensors(&object, leads ? 1 : 0), 1, 0, received);
  const Tensor& text = leads ? object : received.tensors().front();

  std::istringstream lines(std::string(as_text({text.data, text.count})));
  std::vector<std::string> values;
  for (std::string line; std::getline(lines, line);) values.push_back(line);
  return values;
}

void Agreement::require(const Ranks& ranks) const {
  constexpr uint64_t none = UINT64_MAX;
  std::vector<std::string> theirs = values_of_rank_zero(ranks);
  theirs.resize(facts_.size(), "nothing");
  size_t first = 0;
  while (first < facts_.size() && facts_[first].value == theirs[first]) ++first;

  // All ranks report the earliest difference, as the lowest rank that has it describes it.
  const uint64_t claim = first < facts_.size() ? first * ranks.size() + ranks.own() : none;
  const uint64_t winner = least_of_all(ranks, claim);
  if (winner == none) return;
  if (winner == claim) {
    ranks.abort({FERRY_ERR_MISMATCH,
                 join(facts_[first].subject, " differs between ranks: rank ", ranks.rank(), " has ",
                      facts_[first].value, ", rank 0 has ", theirs[first])});
  }
  // That rank never makes this call, so it ends with that rank's failure.
  least_of_all(ranks, none);
}

}  // namespace ferry::training
