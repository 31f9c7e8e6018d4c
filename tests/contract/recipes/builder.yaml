# A compile with a secret on a builder image, a component from the base, and a user's Dockerfile.
base: {image: "example.invalid/base:1"}
builder: example.invalid/builder:1
dockerfile: on-top/Dockerfile
components:
  vendor: {from_base: /opt/vendor}
  private:
    git: https://example.invalid/private.git
    branch: main
    needs: [vendor]
    secrets: [TOKEN]
    build: make TOKEN_FILE=/run/secrets/TOKEN install
