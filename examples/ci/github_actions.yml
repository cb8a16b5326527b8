# Runs a CMake project's RDMA tests on a hosted runner. Copy it to .github/workflows/, and set the
# repository's variables FAUXNIC_REPOSITORY (OWNER/NAME) and FAUXNIC_COMMIT.
#
# This recipe has never been run; docs/installing.md says what was tested.
name: RDMA tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4

      - name: Look for a package of fauxnic
        id: package
        uses: actions/cache@v4
        with:
          path: fauxnic/build/fauxnic_*.deb
          key: fauxnic-debian-12-${{ vars.FAUXNIC_COMMIT }}
      - if: steps.package.outputs.cache-hit != 'true'
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.FAUXNIC_REPOSITORY }}
          ref: ${{ vars.FAUXNIC_COMMIT }}
          path: fauxnic
      - if: steps.package.outputs.cache-hit != 'true'
        run: fauxnic/dev package

      - name: Install fauxnic, and what the tests need
        run: |
          apt-get update
          apt-get install -y ./fauxnic/build/fauxnic_*.deb \
            cmake g++ make pkgconf libibverbs-dev libgmock-dev libgtest-dev
      - run: fauxnic doctor

      - run: cmake -S . -B build && cmake --build build --parallel "$(nproc)"
      # The harness leaves the traces of failed tests there.
      - run: mkdir traces && TEST_TMPDIR="$PWD/traces" ctest --test-dir build --output-on-failure
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: traces
          path: traces
