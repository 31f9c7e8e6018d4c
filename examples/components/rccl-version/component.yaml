description: Prints the version of the RCCL that loads
path: ../../on-top
needs: [rccl]
build_apt: [gcc]
options:
  optimise: true
checks:
  - name: prints
    run: rccl-version
    expect: 'RCCL \d+'
