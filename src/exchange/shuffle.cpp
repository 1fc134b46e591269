#include <cstring>

#include "metamr/core/key_table.hpp"

namespace metamr::detail {

// A message is its sender's rank, and then keys and values by turns.
void shuffle(const Level& level, std::vector<Key>& keys, std::vector<std::byte>& values, Index value_bytes) {
  Index first_ranks_bytes = value_bytes;
  broadcast(level, first_ranks_bytes);
  if (first_ranks_bytes != value_bytes) fail("the ranks disagree on the type of the values");
  const int own_rank = level.rank();
  std::vector<Message> messages;
  messages.reserve(level.ranks());
  for (int rank = 0; rank < level.ranks(); ++rank) {
    messages.push_back({rank, std::string{reinterpret_cast<const char*>(&own_rank), sizeof own_rank}});
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    messages[owner_of(keys[i], level.ranks())]
        .bytes.append(reinterpret_cast<const char*>(&keys[i]), sizeof(Key))
        .append(reinterpret_cast<const char*>(values.data()) + i * value_bytes, value_bytes);
  }
  keys = {};
  values = {};
  std::erase_if(messages, [](const Message& message) { return message.bytes.size() == sizeof own_rank; });
  messages = exchange_of(level)->deliver(std::move(messages));

  std::ranges::sort(messages, {}, [](const Message& message) {
    int sender = 0;
    std::memcpy(&sender, message.bytes.data(), sizeof sender);
    return sender;
  });
  for (Message& message : messages) {
    const std::string bytes = std::move(message.bytes);
    for (std::size_t at = sizeof own_rank; at < bytes.size(); at += sizeof(Key) + value_bytes) {
      std::memcpy(&keys.emplace_back(), bytes.data() + at, sizeof(Key));
      const auto* const value = reinterpret_cast<const std::byte*>(bytes.data() + at + sizeof(Key));
      values.insert(values.end(), value, value + value_bytes);
    }
  }
}

}  // namespace metamr::detail
