#include "metamr/core/level.hpp"

#include "core/joiners.hpp"

namespace metamr {

Level::Level(const Level& other) noexcept = default;
Level::Level(Level&& other) noexcept = default;
Level& Level::operator=(const Level& other) noexcept = default;
Level& Level::operator=(Level&& other) noexcept = default;
Level::~Level() = default;

Level Level::local() const { return Level{backend_}; }

Header Level::meet(Header header) const {
  if (!exchange_) return header;
  return exchange_->all_reduce(header, nullptr, Space::host, detail::ByteJoiner{0});
}

void Level::share_failure() const {
  if (!exchange_) throw;
  try {
    throw;
  } catch (const RankError& error) {
    if (exchange_->has_shared(error)) throw;
    exchange_->fail(error.cause(), &error);
  } catch (...) {
    exchange_->fail(detail::current_cause(), nullptr);
  }
  std::terminate();  // `fail` throws
}

}  // namespace metamr
