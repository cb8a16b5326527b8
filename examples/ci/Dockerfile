# An image in which RDMA programs run, with no device, capability or --privileged. In a checkout:
#
#   docker build --file examples/ci/Dockerfile --tag fauxnic .
#   docker run --rm fauxnic
#
# This recipe has never been built; docs/installing.md says what was tested.
FROM debian:12 AS packager
COPY . /fauxnic
# A build folder that came along would have another machine's paths.
RUN cd /fauxnic && rm -rf build && ./dev package

FROM debian:12-slim
COPY --from=packager /fauxnic/build/fauxnic_*.deb /tmp/
RUN apt-get update && apt-get install -y /tmp/fauxnic_*.deb && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER nobody
CMD ["sh", "-c", "fauxnic doctor && /usr/share/fauxnic/demo.sh"]
