#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <infiniband/verbs.h>

// A small key-value store. A put is a message to the server, and a get reads the server's memory.
// Each end is given a connected RC queue pair, and a verb that is refused throws.
namespace key_value {

struct Entry {
  uint8_t key = 0;
  uint8_t length = 0;
  std::array<char, 62> value{};
};

// Where the server keeps an Entry for each key.
struct Table {
  uint64_t address = 0;
  uint32_t rkey = 0;
};

using Registration = std::unique_ptr<ibv_mr, int (*)(ibv_mr*)>;

class Server {
 public:
  // Of puts that it hasn't served. One more must wait.
  static constexpr size_t kBacklog = 4;

  explicit Server(ibv_qp* qp);

  Table table() const;
  // Applies a put, if one has come.
  bool ServeOne();

 private:
  void Expect(size_t place);

  ibv_qp* qp_;
  std::array<Entry, 256> entries_;
  std::array<Entry, kBacklog> inbox_;
  Registration entries_mr_;
  Registration inbox_mr_;
};

class Client {
 public:
  Client(ibv_qp* qp, const Table& table);

  // Both wait for their completion. A value is cut to the room that an Entry has.
  ibv_wc Put(uint8_t key, std::string_view value);
  std::optional<std::string> Get(uint8_t key);

 private:
  ibv_wc Transfer(ibv_wr_opcode opcode, uint8_t key);

  ibv_qp* qp_;
  Table table_;
  Entry entry_;
  Registration entry_mr_;
};

}  // namespace key_value
