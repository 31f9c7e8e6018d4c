self-hosted-runner:
  labels: [builder, rocm, rocm-untrusted]
