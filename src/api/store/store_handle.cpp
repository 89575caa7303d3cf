#include "api/store/store_handle.hpp"

#include "api/own_handles.hpp"

namespace ferry::api {
namespace {

using OpenStores = OwnHandles<ferry_store, std::shared_ptr<OpenStore>, 0x570e'0000'0001>;

}  // namespace

ferry_store new_store_handle(std::shared_ptr<OpenStore> open) {
  return OpenStores::instance().add(std::move(open));
}

ferry_store new_store_handle(std::shared_ptr<Store> store, Duration timeout) {
  return new_store_handle(std::make_shared<OpenStore>(std::move(store), timeout));
}

std::shared_ptr<OpenStore> open_store_of(ferry_store store, const char* name) {
  return OpenStores::instance().with(store, name, "store", [](const auto& open) { return open; });
}

std::shared_ptr<Store> store_of(ferry_store store, const char* name) {
  return open_store_of(store, name)->store;
}

void close_store_handle(ferry_store store) {
  OpenStores::instance().take(store, "store", "store")->closing.request_stop();
}

}  // namespace ferry::api
