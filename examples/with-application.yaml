# An application on top. A bump of it compiles none of the stack, and a bump of the stack only
# installs its wheel again.
schema: 1
extends: v25.11-ainic
components:
  primus-turbo:
    kind: system
    git: https://github.com/AMD-AGI/Primus-Turbo
    branch: main # the lock holds its commit; for a release, write `commit:` here
    minutes: 20
    build: |
      pip3 install --requirement requirements.txt
      GPU_ARCHS=$GPU_TARGETS pip3 wheel --no-build-isolation --no-deps --wheel-dir "$OUT" .
      cp requirements.txt "$OUT"
    install: |
      pip3 install --no-cache-dir --requirement "$OUT/requirements.txt" "$OUT"/*.whl
    checks:
      - name: imports
        run: python3 -c 'import primus_turbo; print(primus_turbo.__version__)'
