#include "base/error.hpp"

#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>

#include "base/limits.hpp"
#include "base/shield.hpp"

namespace ferry {

void fail_with_errno(const char* action) {
  const int code = errno;
  fail(FERRY_ERR_SYSTEM, "cannot ", action, ": ", std::generic_category().message(code),
       code == EAGAIN ? "" : limit_behind(code));
}

Failure current_failure() {
  try {
    throw;
  } catch (const Error& error) {
    return {error.status(), error.what()};
  } catch (const std::bad_alloc&) {
    return {FERRY_ERR_SYSTEM, "out of memory" + limit_behind(ENOMEM)};
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    // Inside Ferry, only starting a thread throws this exception.
    return {FERRY_ERR_SYSTEM, join(code == EAGAIN ? "cannot start a thread: " : "", error.what(),
                                   limit_behind(code))};
  } catch (const std::exception& error) {
    return {FERRY_ERR_SYSTEM, error.what()};
  } catch (...) {
    return {FERRY_ERR_SYSTEM, "a callback threw"};
  }
}

const char* status_name(ferry_status status) {
  switch (status) {
    case FERRY_OK: return "FERRY_OK";
    case FERRY_ERR_INVALID: return "FERRY_ERR_INVALID";
    case FERRY_ERR_MISMATCH: return "FERRY_ERR_MISMATCH";
    case FERRY_ERR_TRUNCATED: return "FERRY_ERR_TRUNCATED";
    case FERRY_ERR_TIMEOUT: return "FERRY_ERR_TIMEOUT";
    case FERRY_ERR_PEER_LOST: return "FERRY_ERR_PEER_LOST";
    case FERRY_ERR_UNSUPPORTED: return "FERRY_ERR_UNSUPPORTED";
    case FERRY_ERR_SYSTEM: return "FERRY_ERR_SYSTEM";
  }
  return "not a Ferry status";
}

void warn(const std::string& text) {
  const Shield shield;
  const std::string line = "ferry: " + text + "\n";
  (void)std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace ferry
