"""The machine that imagebuild runs on: files, logs, HTTP and devices."""
