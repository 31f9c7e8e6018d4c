# Version rules that belong to no one component. docs/recipes.md explains `when`.

- name: native-target
  when: {gpu_targets: native}
  reason: >-
    "native" means the GPU of the machine that compiles, and an image build sees none.
  remedy: Name the targets, such as gfx942 for MI300X and MI325X, or gfx950 for MI350X and MI355X.

- name: gfx950-needs-rocm-7
  when: {gpu_targets: gfx950, base.rocm: <7.0}
  reason: ROCm {base.rocm} does not know gfx950.
  remedy: Use a base with ROCm 7.0 or later, or build for gfx942.

- name: gfx942-needs-rocm-6
  when: {gpu_targets: gfx942, base.rocm: <6.0}
  reason: ROCm {base.rocm} does not support gfx942.
  remedy: Use a base with ROCm 6.0 or later, or build for gfx90a.
