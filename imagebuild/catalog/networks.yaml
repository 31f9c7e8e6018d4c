# What a fabric check demands if no component of the recipe has a `network`: RCCL's own support for
# AINIC, which was called ROCM-IB at first.
default: [ROCM-IB, IB-CAST]

# The names that a check demands are in its hash. These were demanded before that was so, and stay
# out of it, so that the passes that are stored under those hashes still count.
not_hashed:
  - [RCCL-ANP]
  - [ROCM-IB, IB-CAST]
