// ThreadSanitizer reads the clock with every signal blocked when a program starts its first thread.

#include <chrono>
#include <thread>

int main() {
  using std::chrono::steady_clock;
  constexpr std::chrono::hours kSleep{1};
  const steady_clock::time_point start = steady_clock::now();
  std::thread([&] { std::this_thread::sleep_for(kSleep); }).join();
  return steady_clock::now() - start >= kSleep ? 0 : 1;
}
