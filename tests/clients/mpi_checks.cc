// MPI programs that check every element they receive.
// usage: mpirun mpi_checks all-reduce|all-to-all|one-sided ELEMENTS

#include <mpi.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace {

using Block = std::vector<int64_t>;

struct Job {
  int rank = 0;
  int ranks = 0;
  int elements = 0;

  int RankAt(int distance) const { return (rank + ranks + distance) % ranks; }

  // What one rank has for another. No two elements of a job are equal.
  Block BlockFor(int from, int to) const {
    Block block(elements);
    for (int i = 0; i < elements; ++i)
      block[i] = (((int64_t{from} * ranks) + to) * elements) + i + 1;
    return block;
  }

  Block SumOfBlocksFor(int to) const {
    Block sum(elements);
    for (int from = 0; from < ranks; ++from) {
      const Block block = BlockFor(from, to);
      for (int i = 0; i < elements; ++i) sum[i] += block[i];
    }
    return sum;
  }

  void Expect(bool condition, const char* what) const {
    if (condition) return;
    std::fprintf(stderr, "rank %d: %s is wrong\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

void AllReduce(const Job& job) {
  Block sum(job.elements);
  MPI_Allreduce(job.BlockFor(job.rank, 0).data(), sum.data(), job.elements, MPI_INT64_T, MPI_SUM,
                MPI_COMM_WORLD);
  job.Expect(sum == job.SumOfBlocksFor(0), "the sum");
}

void AllToAll(const Job& job) {
  Block sent;
  Block expected;
  for (int other = 0; other < job.ranks; ++other) {
    for (const int64_t value : job.BlockFor(job.rank, other)) sent.push_back(value);
    for (const int64_t value : job.BlockFor(other, job.rank)) expected.push_back(value);
  }
  Block received(expected.size());
  MPI_Alltoall(sent.data(), job.elements, MPI_INT64_T, received.data(), job.elements, MPI_INT64_T,
               MPI_COMM_WORLD);
  job.Expect(received == expected, "the exchange");
}

// A window holds a block, and then a counter.
void OneSided(const Job& job) {
  Block memory(job.elements + 1);
  MPI_Win window = nullptr;
  MPI_Win_create(memory.data(), static_cast<MPI_Aint>(memory.size() * sizeof(int64_t)),
                 sizeof(int64_t), MPI_INFO_NULL, MPI_COMM_WORLD, &window);

  const Block sent = job.BlockFor(job.rank, job.RankAt(1));
  MPI_Win_fence(0, window);
  MPI_Put(sent.data(), job.elements, MPI_INT64_T, job.RankAt(1), 0, job.elements, MPI_INT64_T,
          window);
  MPI_Win_fence(0, window);
  job.Expect(Block(memory.begin(), memory.end() - 1) == job.BlockFor(job.RankAt(-1), job.rank),
             "what was put");

  Block got(job.elements);
  MPI_Get(got.data(), job.elements, MPI_INT64_T, job.RankAt(2), 0, job.elements, MPI_INT64_T,
          window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  job.Expect(got == job.BlockFor(job.RankAt(1), job.RankAt(2)), "what was got");

  const int64_t one = 1;
  int64_t ticket = -1;
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, job.elements, MPI_SUM, window);
  MPI_Win_unlock(0, window);
  int64_t drawn = int64_t{1} << ticket;
  MPI_Allreduce(MPI_IN_PLACE, &drawn, 1, MPI_INT64_T, MPI_BOR, MPI_COMM_WORLD);
  job.Expect(drawn == (int64_t{1} << job.ranks) - 1, "the set of tickets");
  MPI_Win_free(&window);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Job&)> programs = {
      {"all-reduce", AllReduce}, {"all-to-all", AllToAll}, {"one-sided", OneSided}};
  if (argc != 3 || !programs.contains(argv[1])) {
    std::fputs("usage: mpi_checks all-reduce|all-to-all|one-sided ELEMENTS\n", stderr);
    return 2;
  }
  MPI_Init(&argc, &argv);
  Job job{.elements = std::stoi(argv[2])};
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
  programs.at(argv[1])(job);

  std::string host(MPI_MAX_PROCESSOR_NAME, '\0');
  int length = 0;
  MPI_Get_processor_name(host.data(), &length);
  std::printf("rank %d on %s is right\n", job.rank, host.c_str());
  MPI_Finalize();
}
