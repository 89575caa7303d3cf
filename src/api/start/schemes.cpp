// From a URL to a store: the table of schemes, and ferry_rendezvous.
#include <map>

#include "api/seconds.hpp"
#include "api/start/lifecycle.hpp"
#include "api/store/store_handle.hpp"
#include "base/parse.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// For the other ranks to finish with a store that rank 0 serves and has closed.
constexpr Duration rendezvous_linger_limit = 60s;

struct SchemeHandler {
  ferry_scheme_handler open = nullptr;  // null for those that are built in
  void* context = nullptr;
};

// Entries are never removed, so their names may be handed out.
class Schemes {
 public:
  using Entry = std::pair<const std::string, SchemeHandler>;

  static Schemes& of_process() {
    static auto* schemes = new Schemes;
    return *schemes;
  }

  void add(const std::string& scheme, SchemeHandler handler) {
    const std::lock_guard hold(mutex_);
    if (!table_.emplace(scheme, handler).second) {
      fail(FERRY_ERR_INVALID, "scheme \"", scheme, "\" is taken");
    }
  }

  const Entry& find(const std::string& scheme) {
    const std::lock_guard hold(mutex_);
    const auto found = table_.find(scheme);
    if (found != table_.end()) return *found;
    std::string known;
    for (const Entry& entry : table_) known += join(known.empty() ? "" : ", ", entry.first);
    fail(FERRY_ERR_INVALID, "url's scheme is \"", scheme, "\", but must be one of ", known);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, SchemeHandler> table_{{"env", {}}, {"file", {}}, {"tcp", {}}};
};

StoreEndpoint ask_handler(const Schemes::Entry& scheme, const char* url,
                          const PartialIdentity& given, const Deadline& deadline) {
  int rank = given.rank.value_or(FERRY_DETECT);
  int size = given.size.value_or(FERRY_DETECT);
  const double seconds = deadline.length() < forever ? to_seconds(deadline.length()) : -1;
  const std::string earlier_error = ferry_last_error();
  ferry_store handle = nullptr;
  const ferry_status status =
      scheme.second.open(scheme.second.context, url, &rank, &size, seconds, &handle);
  if (raw(status) != FERRY_OK) {
    const std::string error = ferry_last_error();
    fail(raw(status) <= FERRY_ERR_SYSTEM ? status : FERRY_ERR_SYSTEM, "the handler of ",
         scheme.first, ":// failed", error != earlier_error ? ": " + error : "");
  }
  std::shared_ptr<Store> store = store_of(handle, "the handler's store");
  ferry_store_close(handle);
  return StoreEndpoint::in(std::move(store), complete({given_count(rank, "the handler's rank"),
                                                       given_count(size, "the handler's size")}));
}

}  // namespace

std::optional<int> api::given_count(int count, const char* name) {
  if (count == FERRY_DETECT) return std::nullopt;
  if (count < 0) fail(FERRY_ERR_INVALID, name, " is ", count, ", which is negative");
  return count;
}

Destination api::resolve_url(const char* url, const PartialIdentity& given,
                             const Deadline& deadline) {
  const Url parsed = parse_url(&required(url, "url"));
  const Schemes::Entry& scheme = Schemes::of_process().find(parsed.scheme);
  const PartialIdentity known = with_query_of(parsed, given);
  return {scheme.second.open != nullptr ? ask_handler(scheme, url, known, deadline)
                                        : StoreEndpoint::of(parsed, known, deadline),
          scheme.first.c_str()};
}

ferry_status ferry_register_scheme(const char* scheme, ferry_scheme_handler handler,
                                   void* context) {
  return without_lock(__func__, [&] {
    if (!is_scheme(&required(scheme, "scheme"))) {
      fail(FERRY_ERR_INVALID, "scheme is \"", scheme, "\", but must be a letter and then letters, ",
           "digits, +, - or .");
    }
    required(handler, "handler");
    Schemes::of_process().add(normalise(scheme), {handler, context});
  });
}

ferry_status ferry_rendezvous(const char* url, int* rank, int* size, double seconds,
                              ferry_store* store) {
  return without_lock(__func__, [&] {
    required(store, "store") = nullptr;
    const PartialIdentity given{given_count(required(rank, "rank"), "*rank"),
                                given_count(required(size, "size"), "*size")};
    const Deadline deadline(chosen_limit(seconds, "seconds").value_or(default_store_timeout));
    const auto rendezvous =
        std::make_shared<Rendezvous>(resolve_url(url, given, deadline).endpoint,
                                     std::min(deadline.length(), rendezvous_linger_limit));
    meet(*rendezvous, deadline);
    // The handle owns the rendezvous, and with it any server.
    *store = new_store_handle({rendezvous, rendezvous->store().get()}, deadline.length());
    *rank = rendezvous->identity().rank;
    *size = rendezvous->identity().size;
  });
}
