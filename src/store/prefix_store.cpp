#include "store/rules.hpp"
#include "store/store.hpp"

namespace ferry {
namespace {

class PrefixStore final : public Store {
 public:
  PrefixStore(std::shared_ptr<Store> base, std::string_view prefix)
      : base_(std::move(base)), prefix_(std::string(prefix) + '/') {
    store::check_key(prefix_);
  }

  std::string name() const override { return store::shown(prefix_) + " of " + base_->name(); }

  void set(std::string_view key, std::string_view value, const Deadline& deadline) override {
    base_->set(full(key), value, deadline);
  }
  void append(std::string_view key, std::string_view value, const Deadline& deadline) override {
    base_->append(full(key), value, deadline);
  }
  int64_t add(std::string_view key, int64_t amount, const Deadline& deadline) override {
    return base_->add(full(key), amount, deadline);
  }
  std::string compare_set(std::string_view key, std::string_view expected, std::string_view desired,
                          const Deadline& deadline) override {
    return base_->compare_set(full(key), expected, desired, deadline);
  }
  bool erase(std::string_view key, const Deadline& deadline) override {
    return base_->erase(full(key), deadline);
  }
  void multi_set(Keys keys, Values values, const Deadline& deadline) override {
    base_->multi_set(full(keys), values, deadline);
  }
  std::optional<std::string> find(std::string_view key, const Deadline& deadline) override {
    return base_->find(full(key), deadline);
  }
  bool check(Keys keys, const Deadline& deadline) override {
    return base_->check(full(keys), deadline);
  }
  size_t num_keys(const Deadline& deadline) override { return base_->num_keys(deadline); }
  bool await(Keys keys, const Deadline& deadline) override {
    return base_->await(full(keys), deadline);
  }
  std::vector<std::string> multi_get(Keys keys, const Deadline& deadline) override {
    return base_->multi_get(full(keys), deadline);
  }

 private:
  std::string full(std::string_view key) const { return std::string(prefix_).append(key); }

  std::vector<std::string> full(Keys keys) const {
    std::vector<std::string> all;
    all.reserve(keys.size());
    for (const std::string& key : keys) all.push_back(full(key));
    return all;
  }

  const std::shared_ptr<Store> base_;
  const std::string prefix_;
};

}  // namespace

std::shared_ptr<Store> open_prefix_store(std::shared_ptr<Store> base, std::string_view prefix) {
  return std::make_shared<PrefixStore>(std::move(base), prefix);
}

}  // namespace ferry
