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

- name: gfx1250-needs-rocm-7.2
  when: {gpu_targets: gfx1250, base.rocm: <7.2}
  reason: ROCm {base.rocm} does not know gfx1250.
  remedy: Use a newer base, or build for gfx942 or gfx950.

# This is the one list of GPU targets: floors and conditions are held against it too.
- name: unknown-target
  when:
    gpu_targets: >-
      !native | gfx803 | gfx900 | gfx902 | gfx904 | gfx906 | gfx908 | gfx909 | gfx90a | gfx90c | gfx940 |
      gfx941 | gfx942 | gfx950 | gfx1010 | gfx1011 | gfx1012 | gfx1013 | gfx1030 | gfx1031 | gfx1032 |
      gfx1033 | gfx1034 | gfx1035 | gfx1036 | gfx1100 | gfx1101 | gfx1102 | gfx1103 | gfx1150 | gfx1151 |
      gfx1152 | gfx1153 | gfx1200 | gfx1201 | gfx1250
  reason: No ROCm is known to have every one of {gpu_targets}.
  remedy: MI250 is gfx90a, MI300X and MI325X are gfx942, and MI350X and MI355X are gfx950.
