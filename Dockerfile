# An image of the dorf command, for amd64 and arm64. docs/installing.md says how to build and run it.

FROM docker.io/library/rust:1-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
COPY . /src
RUN MATURIN_PEP517_ARGS="--profile wheel --locked --strip" pip wheel --no-deps --wheel-dir /wheels /src

# The same Debian as above, since the wheel needs the C library that it was linked with.
FROM docker.io/library/python:3.13-slim-bookworm
RUN --mount=type=bind,from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir --only-binary :all: /wheels/*.whl \
    && install -d -o 1000 -g 1000 /data
# Caches go below HOME, which must be writable for whichever user is given with --user.
ENV HOME=/tmp
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["dorf"]
CMD ["--help"]
