"""The Docker engine. No other package uses the Docker SDK."""
