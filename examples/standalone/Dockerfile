# From the repository's root: docker build -f examples/standalone/Dockerfile -t IMAGE .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /webhook ./examples/standalone

FROM scratch
COPY --from=build /webhook /webhook
USER 65532
ENTRYPOINT ["/webhook"]
