# A finish script, which 751bec8 refuses.
base: {image: "example.invalid/base:1"}
components:
  tool: {build: touch "$PREFIX/tool", finish: ln -s "$PREFIX/tool" /usr/local/bin/tool}
