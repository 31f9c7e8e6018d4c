"""Writing an image as one file: for Apptainer, for enroot and pyxis, or as an OCI archive."""
