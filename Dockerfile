# The image that charts/plimsoll runs: the one program, as a user who owns nothing.
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin plimsoll

FROM debian:bookworm-slim
COPY --from=build /source/target/release/plimsoll /usr/local/bin/plimsoll
COPY LICENSE /usr/share/doc/plimsoll/LICENSE
USER 65532:65532
ENTRYPOINT ["plimsoll"]
CMD ["--help"]
