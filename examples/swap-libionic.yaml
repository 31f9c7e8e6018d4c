# A published image with another libionic, for hosts that run another bundle. Nothing is compiled.
schema: 1
base:
  image: registry.example.org/ml/primus:v25.11-ainic
components:
  ainic:
    version: 1.117.5-a-56
  # So that the plugin is checked against the new libionic.
  anp:
    from_base: /opt/amd-anp
