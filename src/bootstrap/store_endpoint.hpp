// The store in which ranks find each other, and how to connect to it or serve it.
#pragma once

#include <functional>

#include "bootstrap/launcher.hpp"
#include "bootstrap/url.hpp"

namespace ferry {

struct StoreEndpoint {
  Identity identity;
  std::string name;
  // Gives the part of the store that is Ferry's.
  std::function<std::shared_ptr<Store>(const Deadline&)> connect;
  // Set if rank 0 serves the store. It retries a busy port for `patience`. A server lasts for one
  // round, so a client may still reach the previous round's.
  std::function<std::shared_ptr<TcpServer>(Duration patience)> serve;
  // The secret by which `connect` identifies this rank to that server.
  Badge badge;

  static StoreEndpoint in(std::shared_ptr<Store> store, Identity identity);
  // Rank 0 serves there, unless torchrun's agent does.
  static StoreEndpoint at(const TcpAddress& address, Identity identity);
  // For env, tcp and file.
  static StoreEndpoint of(const Url& url, const PartialIdentity& given, const Deadline& deadline);
};

// Adds the URL's rank and world_size. INVALID for one that is given twice.
PartialIdentity with_query_of(const Url& url, PartialIdentity given);

}  // namespace ferry
