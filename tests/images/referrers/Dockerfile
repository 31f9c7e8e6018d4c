# go-containerregistry's registry, which has the referrers API. Debian's docker-registry lacks it.
ARG DEBIAN
FROM ${DEBIAN}
COPY main.go /src/
# The package is only unpacked: the part that is used needs none of its many dependencies.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends golang-go \
 && cd /src \
 && apt-get download golang-github-google-go-containerregistry-dev \
 && dpkg --extract ./*.deb . \
 && GO111MODULE=off CGO_ENABLED=0 GOPATH=/src/usr/share/gocode go build -o /registry main.go

FROM scratch
COPY --from=0 /registry /
CMD ["/registry"]
